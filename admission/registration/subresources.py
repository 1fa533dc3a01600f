"""Claims on the subresources through which a write can change what a rule reads of an object."""

from collections.abc import Iterator
from functools import cache

from admission.cluster.discovery import Discovery
from admission.engine.release import Release
from admission.engine.step import Step
from admission.engine.subresources.fields import Field, watched_fields
from admission.engine.subresources.table import BINDING, CUSTOM_SCALE, OLD_BINDINGS, SUBRESOURCES, Subresource
from admission.engine.subresources.watching import watching_targets
from admission.kube import kinds
from admission.registration.changes import Change
from admission.registration.claims import (
    REVIEW_GROUPS,
    Claim,
    Claims,
    Resolve,
    claims_of_rule,
    excluded_cells,
)
from admission.registration.conditions import condition
from admission.registration.resource_rules import Cell, cells_of
from admission.rule import FailurePolicy

MAX_LENGTH = 20_000
"""Of the condition for these claims. Past it, maps are compared whole, and more writes are sent."""

_NODE_STATUS = Cell("UPDATE", "", "*", "nodes", "status", "Cluster")


def with_subresources(claims: Claims, release: Release, discovery: Discovery) -> Claims:
    """Given those of the validating phase."""
    added = set(_claims(release, discovery))
    # Claims for single namespaces go first, so that a tenant's policies do not widen everyone's.
    for everywhere in (False, True):
        if len(condition(claim for _, claim in added)) > MAX_LENGTH:
            added = {(policy, _without_keys(c) if everywhere or c.namespaces else c) for policy, c in added}
    closed = {claim for policy, claim in added if policy is FailurePolicy.FAIL}
    return {
        FailurePolicy.FAIL: claims[FailurePolicy.FAIL] | closed,
        FailurePolicy.IGNORE: claims[FailurePolicy.IGNORE] | ({claim for _, claim in added} - closed),
    }


def _without_keys(claim: Claim) -> Claim:
    return claim._replace(change=claim.change and claim.change.without_keys())


def _claims(release: Release, discovery: Discovery) -> Iterator[tuple[FailurePolicy, Claim]]:
    resolve: Resolve = cache(lambda target: cells_of(target, discovery))
    served: dict[tuple[str, str], set[str]] = {}
    for one in discovery.resources:
        served.setdefault((one.group, one.resource), set()).update(one.subresources)
    for step, rule in release.active_rules():
        paths = release.paths_of(step, rule)
        for subresource in SUBRESOURCES:
            if not (targets := watching_targets(rule, paths, subresource)):
                continue
            change = _change(subresource, watched_fields(paths, subresource.changes))
            for policy in FailurePolicy:
                for claim in claims_of_rule(release, step, rule, targets, policy, resolve):
                    for cell in _cells(claim.cell, subresource, served):
                        if not _is_excluded(cell, step, resolve):
                            yield from _sparing_nodes(policy, claim._replace(cell=cell, change=change))


def _change(subresource: Subresource, fields: frozenset[Field]) -> Change | None:
    if subresource.routine:
        return Change(subresource.carries, fields)
    return Change(subresource.carries) if subresource.carries else None


def _cells(
    of_object: Cell, subresource: Subresource, served: dict[tuple[str, str], set[str]]
) -> Iterator[Cell]:
    cell = of_object.meet(Cell("UPDATE", subresource.group, "*", subresource.resource))
    if cell is None or cell.group in REVIEW_GROUPS:
        return
    # What the cluster does not serve yet is registered ahead of its CRD, as the object itself is.
    if subresource.name not in served.get((cell.group, cell.resource), {subresource.name}):
        return
    if subresource is CUSTOM_SCALE and kinds.by_resource(cell.group, cell.resource):
        return
    yield cell._replace(operation=subresource.operation, subresource=subresource.name)
    if subresource is BINDING:
        yield cell._replace(operation=subresource.operation, resource=OLD_BINDINGS)


def _is_excluded(cell: Cell, step: Step, resolve: Resolve) -> bool:
    return step.chain is not None and bool(cell.covers(excluded_cells(step.chain.spec.scope, resolve)))


def _sparing_nodes(policy: FailurePolicy, claim: Claim) -> Iterator[tuple[FailurePolicy, Claim]]:
    """Network plugins annotate a Node through its status as they start, and our own pods need the network."""
    of_nodes = claim.cell.meet(_NODE_STATUS)
    if policy is FailurePolicy.IGNORE or of_nodes is None or claim.change is None:
        yield policy, claim
        return
    yield FailurePolicy.IGNORE, claim._replace(cell=of_nodes._replace(scope=claim.cell.scope))
    if claim.cell[1:4] != of_nodes[1:4]:
        yield policy, claim._replace(change=claim.change._replace(but_nodes=True))
