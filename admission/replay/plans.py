"""A release's work on a route, in pieces that can be told apart from those of another release."""

import sys
from collections.abc import Callable
from functools import cached_property, lru_cache
from itertools import groupby

from admission.engine.release import Planned, Release
from admission.engine.step import Step
from admission.kube.review import Phase, Route
from admission.releases.step_changes import definitions
from admission.rule import Mode, Rule
from admission.spool.record import RecordedResult


class Excerpt(Release):
    """Has the engine run just these rules."""

    def __init__(self, rules: tuple[Planned, ...]) -> None:
        super().__init__()
        self.planned_rules = rules

    def _plan(self, phase: Phase, route: Route) -> tuple[Planned, ...]:
        return self.planned_rules


class Work(Excerpt):
    """What one step does in one phase. Two with the same key give the same results on the same input."""

    def __init__(self, key: str, rules: tuple[Planned, ...]) -> None:
        super().__init__(rules)
        self.key = key
        self.step = rules[0].step
        self.enforces = any((planned.mode or planned.rule.mode) is Mode.ENFORCE for planned in rules)


class Plan(tuple[Work, ...]):
    """Some of a release's works, in order."""

    @cached_property
    def keys(self) -> tuple[str, ...]:
        return tuple(work.key for work in self)

    @cached_property
    def key_set(self) -> frozenset[str]:
        return frozenset(self.keys)

    @cached_property
    def excerpt(self) -> Excerpt:
        return Excerpt(tuple(planned for work in self for planned in work.planned_rules))

    @cached_property
    def by_rule(self) -> dict[tuple[Step, int], Work]:
        """By the rule's `id`. A step whose rules are in several stages has a work in each."""
        return {(work.step, id(planned.rule)): work for work in self for planned in work.planned_rules}

    def origin(self, recorded: RecordedResult) -> tuple[Work, Rule] | None:
        """What gave this result of a record, if it is among these."""
        return self._origins.get((recorded["step"], recorded["policy"], recorded["chain"], recorded["rule"]))

    @cached_property
    def _origins(self) -> dict[tuple[str | None, ...], tuple[Work, Rule]]:
        origins: dict[tuple[str | None, ...], tuple[Work, Rule]] = {}
        for work in self:
            step = work.step
            names = (
                step.name,
                step.policy.full if step.policy else None,
                step.chain.name if step.chain else None,
            )
            for planned in work.planned_rules:
                origins.setdefault((*names, planned.rule.name), (work, planned.rule))
        return origins


class Plans:
    """With `for_existing`, the rules that need a request or a user are left out, as in a scan."""

    def __init__(self, release: Release, *, for_existing: bool = False) -> None:
        self.release = release
        self._for_existing = for_existing
        self._compiled = {one.identity: (digest.hex(), one) for digest, one in release.compiled.items()}
        self._definitions = definitions(release)
        self._works: dict[str, Work] = {}
        self.of = lru_cache(maxsize=8192)(self._find)
        self.joined: Callable[[tuple[Work, ...]], Plan] = lru_cache(maxsize=256)(Plan)
        """The same plan for the same works, so that what it has derived is kept."""

    def steps_not_in(self, other: "Plans") -> list[Step]:
        """Those that are new or differ in any way: in content, mode, order or exceptions."""
        theirs = set(other._whole_keys().values())
        return [step for step, key in self._whole_keys().items() if key not in theirs]

    def _whole_keys(self) -> dict[Step, str]:
        keys, last_mutator = {}, ""
        for step in self.release.steps:
            rules = step.program.rules
            lifting = [
                self._compiled[exemption.identity][0]
                for exemption in self.release.exemptions
                if any(exemption.covers(step.name, step.policy, rule.name) for rule in rules)
            ]
            mutates = any(rule.phase is Phase.MUTATE for rule in rules)
            modes = (step.strictness.mode, sorted(step.strictness.namespace_modes.items()))
            keys[step] = repr((self._definitions[step], modes, lifting, mutates and last_mutator))
            last_mutator = step.name if mutates else last_mutator
        return keys

    def _find(self, phase: Phase, route: Route) -> Plan:
        rules = self.release.plan(phase, route)
        if self._for_existing:
            rules = tuple(p for p in rules if p.rule.checks_existing)
        groups = groupby(rules, lambda planned: planned.step)
        return self.joined(tuple(self._work(tuple(group)) for _, group in groups))

    def _work(self, rules: tuple[Planned, ...]) -> Work:
        parts = [
            (
                p.rule.phase,
                p.rule.name,
                p.mode,
                bool(p.watches),
                [self._compiled[e.identity][0] for e in p.exemptions],
            )
            for p in rules
        ]
        key = sys.intern(repr((self._definitions[rules[0].step], parts)))  # so that it compares at once
        if key not in self._works:
            self._works[key] = Work(key, rules)
        return self._works[key]
