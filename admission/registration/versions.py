"""The versions in which the apiserver is to send a resource that it serves in several.

It converts a request only if no rule of the hook names the request's own version. So once a step names a
version, that resource gets hooks of its own, and the others leave it out.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Set
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import orjson

from admission.cluster.discovery import Discovery
from admission.engine.release import Release
from admission.engine.step import Step
from admission.engine.versions import siblings
from admission.kube.kinds import ApiResource, family_of
from admission.kube.review import Phase
from admission.registration.claims import Claim, Claims
from admission.registration.resource_rules import Cell, cells_of
from admission.rule import Mode, Rule
from admission.targets import Target

_ENFORCING, _OTHER, _TENANT = range(3)


class Need(NamedTuple):
    step: Step
    versions: frozenset[ApiResource]
    exact: bool
    """Whether it is only for the requests that are made in these versions."""
    rank: int


class Choice(NamedTuple):
    served: tuple[ApiResource, ...]
    """The preferred one comes first."""
    sent: tuple[ApiResource, ...]
    unmet: tuple[Need, ...]


def choose_versions(release: Release, phase: Phase, discovery: Discovery) -> list[Choice]:
    """For each resource of which some version is not to be sent."""
    families: dict[tuple[str, str], list[ApiResource]] = defaultdict(list)
    for one in discovery.resources:
        families[family_of(one.group, one.resource)].append(one)
    # Many rules differ only in their namespaces, which have no say in the cells.
    resolve = cache(lambda target: cells_of(target, discovery))

    @cache
    def cells(targets: tuple[Target, ...]) -> frozenset[Cell]:
        return frozenset().union(*(resolve(replace(target, namespaces=())) for target in targets))

    rules = [
        (step, rule, cells(rule.targets)) for step, rule in release.active_rules() if rule.phase is phase
    ]
    several = (tuple(served) for served in families.values() if len(served) > 1)
    choices = (_choose(served, list(_needs(rules, served, cells))) for served in several)
    return [choice for choice in choices if choice.sent != choice.served or choice.unmet]


def _needs(
    rules: list[tuple[Step, Rule, frozenset[Cell]]],
    served: tuple[ApiResource, ...],
    cells_for: Callable[[tuple[Target, ...]], frozenset[Cell]],
) -> Iterator[Need]:
    @cache
    def taken(cells: frozenset[Cell]) -> frozenset[ApiResource]:
        return frozenset(one for one in served if any(_names(cell, one) for cell in cells))

    for step, rule, cells in rules:
        if versions := taken(cells):
            rank = _TENANT if step.namespace else _ENFORCING if Mode.ENFORCE in step.modes(rule) else _OTHER
            exact = not any(target.follows_versions for target in rule.targets)
            yield Need(step, versions | taken(cells_for(tuple(siblings(step, rule)))), exact, rank)


def _choose(served: tuple[ApiResource, ...], needs: list[Need]) -> Choice:
    """A step that only audits, or a tenant's, takes nothing from one that enforces for the cluster."""
    preferred = served[0]
    sent, kept, unmet = set(served), set[ApiResource](), []
    for need in sorted(needs, key=lambda need: (need.rank, need.exact, preferred not in need.versions)):
        both = sent & need.versions
        if need.exact:
            if len(need.versions) < len(served):
                kept |= both
                unmet += [need] if both != need.versions else []
            continue
        # Steps for any version are written for the preferred one, if for any.
        imposes = (preferred in sent - both) and any(
            other.rank < need.rank or (need.rank == _TENANT and other.step.namespace != need.step.namespace)
            for other in needs
        )
        if both and kept <= both and not imposes:
            sent = both
        else:
            unmet.append(need)
    return Choice(served, tuple(one for one in served if one in sent), tuple(unmet))


def split_by_version(claims: Claims, choices: Iterable[Choice]) -> tuple[Claims, Claims, Mapping[str, str]]:
    """The claims for the ordinary hooks, those for the hooks that convert, and the formers' condition."""
    cells = {claim.cell for found in claims.values() for claim in found}
    # Where no claim takes another version, the ordinary hooks convert just as well.
    apart = [
        choice
        for choice in choices
        if any(_names(cell, one) for one in choice.served if one not in choice.sent for cell in cells)
    ]
    names = {(one.group, one.resource) for choice in apart for one in choice.served}
    rest = {
        policy: {claim for claim in found if (claim.cell.group, claim.cell.resource) not in names}
        for policy, found in claims.items()
    }
    converted = {policy: set(_moved(found, apart)) for policy, found in claims.items()}
    listed = orjson.dumps(sorted(map("/".join, names))).decode()
    elsewhere = f"!(request.requestResource.group + '/' + request.requestResource.resource in {listed})"
    return rest, converted, {"not-for-the-hooks-that-convert": elsewhere} if names else {}


def _moved(claims: Set[Claim], choices: Iterable[Choice]) -> Iterator[Claim]:
    for choice in choices:
        for claim in claims:
            if any(_names(claim.cell._replace(version="*"), one) for one in choice.served):
                for one in choice.sent:
                    cell = claim.cell._replace(group=one.group, version=one.version, resource=one.resource)
                    yield claim._replace(cell=cell)


def _names(cell: Cell, resource: ApiResource) -> bool:
    return (
        cell.group in ("*", resource.group)
        and cell.version in ("*", resource.version)
        and cell.resource in ("*", resource.resource)
        and cell.scope in ("*", "Namespaced" if resource.namespaced else "Cluster")
    )
