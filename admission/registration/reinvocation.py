"""Keep a mutator with `reinvocationPolicy: Never` out of the apiserver's second call."""

from collections.abc import Iterator
from functools import cache

from admission.cluster.discovery import Discovery
from admission.engine.release import Release
from admission.kube.review import Phase
from admission.registration import names
from admission.registration.addresses import address
from admission.registration.claims import Resolve, claims_of_rule
from admission.registration.conditions import with_aliases
from admission.registration.options import Options
from admission.registration.resource_rules import Cell, cells_of, from_rules
from admission.rule import FailurePolicy, Mode
from admission.values import JsonObject


def with_reinvocation(
    hooks: list[JsonObject], release: Release, discovery: Discovery, token: str, options: Options
) -> Iterator[JsonObject]:
    """In place of mutating hooks that are all `IfNeeded`.

    One with only such mutators becomes `Never`. One with both sorts gets a twin ahead of it, which takes the
    same requests and announces the first call.
    """
    once = _cells(release, discovery, once=True)
    others = _cells(release, discovery, once=False) if once else set()
    for hook in hooks:
        if not _meets(hook, once):
            yield hook
        elif not _meets(hook, others):
            yield hook | {"reinvocationPolicy": "Never"}
        else:
            first, then = (
                {"clientConfig": hook["clientConfig"] | address(path, token, options)}
                for path in (names.ANNOUNCE, names.ANNOUNCED)
            )
            yield hook | first | {"name": f"announce-{hook['name']}", "reinvocationPolicy": "Never"}
            yield hook | then


def _cells(release: Release, discovery: Discovery, once: bool) -> set[Cell]:
    """Only a mutator that enforces can change the object twice."""
    resolve: Resolve = cache(lambda target: cells_of(target, discovery))
    return {
        alias._replace(version="*")
        for step, rule in release.active_rules()
        if rule.phase is Phase.MUTATE and rule.once is once and (not once or Mode.ENFORCE in step.modes(rule))
        for policy in FailurePolicy
        for claim in claims_of_rule(release, step, rule, rule.targets, policy, resolve)
        for alias in with_aliases(claim.cell)
    }


def _meets(hook: JsonObject, cells: set[Cell]) -> bool:
    return any(own.meet(cell) for own in from_rules(hook["rules"]) for cell in cells)
