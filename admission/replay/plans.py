"""A release's work on a route, in pieces that can be told apart from those of another release."""

from functools import cached_property, lru_cache
from itertools import groupby

import orjson

from admission.decision import Result
from admission.registry import Role
from admission.release import Planned, Release, Step
from admission.review import Phase, Route
from admission.rule import Mode, Program


class Excerpt(Release):
    """Has the engine run just these rules."""

    def __init__(self, rules: tuple[Planned, ...]) -> None:
        super().__init__()
        self.planned_rules = rules

    def _plan(self, phase: Phase, route: Route) -> tuple[Planned, ...]:
        return self.planned_rules


class Work(Excerpt):
    """What one step does in one phase. Two with the same key give the same results on the same input."""

    def __init__(self, key: bytes, rules: tuple[Planned, ...]) -> None:
        super().__init__(rules)
        self.key = key
        self.step = rules[0].step
        self.enforces = any((planned.mode or planned.rule.mode) is Mode.ENFORCE for planned in rules)

    def gave(self, result: Result) -> bool:
        return result.step is self.step and any(planned.rule is result.rule for planned in self.planned_rules)


class Plan(tuple[Work, ...]):
    @cached_property
    def keys(self) -> tuple[bytes, ...]:
        return tuple(work.key for work in self)


class Plans:
    """With `for_existing`, the rules that need a request or a user are left out, as in a scan."""

    def __init__(self, release: Release, *, for_existing: bool = False) -> None:
        self.release = release
        self._for_existing = for_existing
        self._compiled = {one.identity: (digest.hex(), one) for digest, one in release.compiled.items()}
        self._companions = sorted(d for d, one in self._compiled.values() if one.role is Role.COMPANION)
        self._definitions = {step: self._define(step) for step in release.steps}
        self._works: dict[bytes, Work] = {}
        self.of = lru_cache(maxsize=8192)(self._find)
        self.joined = lru_cache(maxsize=256)(_joined)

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
            rules = tuple(p for p in rules if p.rule.background and not p.rule.needs_user)
        return Plan(self._work(tuple(group)) for _, group in groupby(rules, lambda planned: planned.step))

    def _work(self, rules: tuple[Planned, ...]) -> Work:
        parts = [
            (p.rule.phase, p.rule.name, p.mode, [self._compiled[e.identity][0] for e in p.exemptions])
            for p in rules
        ]
        key = orjson.dumps([self._definitions[rules[0].step], parts])
        if key not in self._works:
            self._works[key] = Work(key, rules)
        return self._works[key]

    def _define(self, step: Step) -> str:
        """All that a step's results depend on, but for its mode and its exceptions."""
        if step.policy:
            source, one = self._compiled[step.policy]
            program = one.value
        else:
            assert step.chain
            specs = step.chain.spec.steps
            index = next(i for i in step.chain.plugins if step.name == (specs[i].name or specs[i].plugin))
            source, program = repr((specs[index].plugin, specs[index].config)), step.chain.plugins[index]
        assert isinstance(program, Program)
        scope = step.chain and (step.chain.name, step.chain.spec.scope.model_dump_json())
        return repr((step.name, source, scope, step.failure_policy, program.link and self._companions))


def _joined(works: tuple[Work, ...]) -> Excerpt:
    return Excerpt(tuple(planned for work in works for planned in work.planned_rules))
