"""Which requests a release can match, and for which of them an outage must mean a refusal."""

from collections.abc import Callable, Iterable, Iterator, Set
from functools import cache
from typing import NamedTuple

from admission.base.wildcard import has_wildcard, wildcard_match
from admission.cluster.discovery import Discovery
from admission.cluster.no_cluster import NAME_LABEL
from admission.engine.chain import Strictness
from admission.engine.release import Release
from admission.engine.scope import Scope
from admission.engine.step import Step
from admission.kube.review import Phase
from admission.registration.changes import Change
from admission.registration.resource_rules import Cell, cells_of
from admission.releases.exclusions import Exclusions
from admission.rule import FailurePolicy, Mode, Rule
from admission.targets import Target

REVIEW_GROUPS = ("authentication.k8s.io", "authorization.k8s.io")
"""With these behind a hook that is down, nobody could log in or check a permission."""

Filter = tuple[tuple[str, bool], ...]
"""Patterns for the request's namespace, each with whether it is in. The last that matches decides."""

Resolve = Callable[[Target], Set[Cell]]


class Claim(NamedTuple):
    cell: Cell
    namespaces: tuple[str, ...] = ()
    """Patterns; none stands for all."""
    filters: tuple[Filter, ...] = ()
    change: Change | None = None

    @property
    def everywhere(self) -> bool:
        return not self.namespaces and not self.filters and not self.change


Claims = dict[FailurePolicy, set[Claim]]


def claims_of(release: Release, phase: Phase, discovery: Discovery, recorded: tuple[str, ...]) -> Claims:
    resolve: Resolve = cache(lambda target: cells_of(target, discovery))
    claims: Claims = {policy: set() for policy in FailurePolicy}
    for step, rule in release.active_rules():
        if rule.phase is phase:
            for policy, found in claims.items():
                found.update(claims_of_rule(release, step, rule, rule.targets, policy, resolve))
    for kind, _, group in (text.partition(".") for text in recorded):
        target = Target(group or "*", kind=kind, operations=frozenset({"CREATE", "UPDATE", "DELETE"}))
        claims[FailurePolicy.IGNORE].update(map(Claim, resolve(target)))
    return {
        policy: {claim for claim in found if claim.cell.group not in REVIEW_GROUPS}
        for policy, found in claims.items()
    }


def selected_names(scope: Scope) -> Iterator[tuple[tuple[str, ...], bool]]:
    """The namespaces that a scope's selector names, each time with whether it wants or shuns them."""
    if selector := scope.namespace_selector:
        if NAME_LABEL in selector.match_labels:
            yield (selector.match_labels[NAME_LABEL],), True
        for requirement in selector.match_expressions:
            if requirement.key == NAME_LABEL and requirement.values:
                yield requirement.values, requirement.operator == "In"


def claims_of_rule(
    release: Release,
    step: Step,
    rule: Rule,
    targets: Iterable[Target],
    policy: FailurePolicy,
    resolve: Resolve,
) -> Iterator[Claim]:
    def belongs(mode: Mode | None) -> bool:
        mode = mode or rule.mode
        needs = step.failure_policy_of(rule) if mode is Mode.ENFORCE else FailurePolicy.IGNORE
        return mode is not Mode.OFF and needs is policy

    by_mode = _by_mode(step.strictness, belongs)
    if not any(wanted for _, wanted in by_mode):
        return
    scope = step.chain.spec.scope if step.chain else Scope.model_validate({})
    # A namespace that Exclusions leave out by its name is not sent, so an outage cannot block it.
    lifting = (one for one in release.exemptions if isinstance(one, Exclusions))
    scopes = (scope, *(one.judged for one in lifting if one.covers(step.name, step.policy, rule.name)))
    by_name = (found for one in scopes for found in _by_name(one))
    filters = tuple(f for f in (by_mode, *by_name) if not all(wanted for _, wanted in f))
    for target in targets:
        namespaces = () if "*" in target.namespaces else target.namespaces
        cells = _within(resolve(target), scope, resolve)
        if step.namespace:
            if namespaces and not any(wildcard_match(pattern, step.namespace) for pattern in namespaces):
                continue
            namespaces = (step.namespace,)
            cells = {cell._replace(scope="Namespaced") for cell in cells if cell.scope != "Cluster"}
        yield from (Claim(cell, namespaces, filters) for cell in cells)


def _by_mode(strictness: Strictness, belongs: Callable[[Mode | None], bool]) -> Filter:
    """`Strictness.mode_in`, as a filter."""
    modes = strictness.namespace_modes
    patterns = sorted(filter(has_wildcard, modes), key=lambda pattern: (len(pattern), pattern))
    names = sorted(modes.keys() - patterns, key=lambda name: (belongs(modes[name]), name))
    default = belongs(strictness.mode)
    return ("*", default), *((name, belongs(modes[name])) for name in (*patterns, *names)), ("", default)


def _by_name(scope: Scope) -> Iterator[Filter]:
    for names, wanted in selected_names(scope):
        yield ("*", not wanted), *((name, wanted) for name in names if not has_wildcard(name)), ("", True)


def excluded_cells(scope: Scope, resolve: Resolve) -> set[Cell]:
    return {
        cell
        for rule in scope.exclude_rules
        if not rule.resource_names
        for target in rule.targets(equivalent=False)
        for cell in resolve(target)
    }


def _within(cells: Set[Cell], scope: Scope, resolve: Resolve) -> set[Cell]:
    included = {cell for target in scope.targets for cell in resolve(target)}
    excluded = excluded_cells(scope, resolve)
    shared = {both for cell in cells for bound in sorted(included) if (both := cell.meet(bound))}
    return {cell for cell in shared if not cell.covers(excluded)} if excluded else shared
