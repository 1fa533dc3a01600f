"""How a release runs each policy, in words. It goes by the compiled steps, as the webhook does."""

from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

from admission.documents.identity import Identity
from admission.engine.release import Release
from admission.engine.step import Step
from admission.engine.target_misses import subject_of
from admission.rule import Mode

_STRICTEST_FIRST = list(reversed(Mode))


class Acting(NamedTuple):
    mode: Mode
    where: str = ""

    def __str__(self) -> str:
        return f"{self.mode} {self.where}".strip()


@dataclass(frozen=True)
class Standing:
    modes: list[Acting]
    """The strictest first."""
    chains: list[str]
    kinds: list[str]


def standings(release: Release) -> dict[Identity, Standing]:
    steps: dict[Identity, list[Step]] = defaultdict(list)
    for step in release.steps:
        if step.policy:
            steps[step.policy].append(step)
    idle = Standing([Acting(Mode.OFF, "as no chain names it")], [], [])
    return dict.fromkeys(release.idle, idle) | {policy: _standing(own) for policy, own in steps.items()}


def _standing(steps: list[Step]) -> Standing:
    modes = dict.fromkeys(acting for step in steps for acting in _modes(step))
    targets = (target for step in steps for rule in step.program.rules for target in rule.targets)
    return Standing(
        sorted(modes, key=lambda acting: _STRICTEST_FIRST.index(acting.mode)),
        [step.chain.name for step in steps if step.chain],
        list(dict.fromkeys(subject_of(target) for target in targets)),
    )


def _modes(step: Step) -> list[Acting]:
    rules, strictness = step.program.rules, step.strictness
    if not rules:
        return [Acting(Mode.OFF, "as nothing binds it" if step.program.uses is not None else "with no rule")]
    usual = {strictness.mode or rule.mode for rule in rules}
    namespaces: dict[Mode, list[str]] = defaultdict(list)
    if {*strictness.namespace_modes.values()} != usual or len(usual) > 1:
        for namespace, mode in strictness.namespace_modes.items():
            namespaces[mode].append(namespace)
    notes = ["in some rules"] if len(usual) > 1 else []
    if not strictness.mode and any(rule.pick_mode for rule in rules):
        notes.append("at most")
    where = " ".join([*notes, *(["elsewhere"] if namespaces else [])])
    named = [Acting(mode, f"in {', '.join(names)}") for mode, names in namespaces.items()]
    return [*named, *(Acting(mode, where) for mode in usual)]
