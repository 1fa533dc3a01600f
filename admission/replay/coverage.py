"""What a draft matches but no hook sent to Gatehouse, so that the log cannot speak for it."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence

from admission.base.wildcard import has_wildcard, wildcard_match
from admission.cluster.discovery import Discovery
from admission.engine.release import Release
from admission.engine.step import Step
from admission.kube import kinds
from admission.kube.review import Phase
from admission.registration import hidden
from admission.registration.changes import Change
from admission.registration.claims import Claim, claims_of
from admission.registration.options import Options
from admission.registration.resource_rules import Cell
from admission.registration.subresources import with_subresources
from admission.spool.settings import SkipRule
from admission.values import JsonObject

NO_HOOK = "Gatehouse was not sent these"
SOME_NAMESPACES = "Gatehouse was sent these only in some namespaces"
SOME_CHANGES = "Gatehouse was sent only writes of other fields"
SOME_KINDS = "Gatehouse was sent only some of these"
SOME_TIME = "Gatehouse asked for these in only a part of the period, and none came"
SKIPPED = "GATEHOUSE_LOG_SKIP leaves some or all of these out of the log"

# The past is in question, so today's cluster is not asked. Custom kinds go by their usual plural.
_DISCOVERY = Discovery(kinds.SERVED)


def not_seen(
    steps: Sequence[Step],
    releases: Sequence[Release],
    traffic: Collection[tuple[str, ...]],
    options: Options,
    namespaces: Collection[str] | None = None,
    skip: Sequence[SkipRule] = (),
) -> list[JsonObject]:
    """For the draft's new and changed `steps`, given the `releases` of the period and a tally's traffic."""
    hooks = [_claims(release, options.recorded_kinds) for release in releases]
    met = {Cell(operation, group, "*", *names) for operation, group, *names in traffic}
    found: dict[tuple[str, ...], tuple[set[str], set[str]]] = defaultdict(lambda: (set(), set()))
    for step in steps:
        wanted = _claims(Release(steps=(step,)))
        for claim in _within(wanted, namespaces):
            if reason := _gap(claim, wanted, hooks, met) or _skipped(claim, skip):
                cell = claim.cell
                kind = f"{_kind(cell, step)}/{cell.subresource}".removesuffix("/")
                resource = f"{cell.resource}/{cell.subresource}".removesuffix("/")
                operations, names = found[kind, cell.group, resource, reason]
                operations.add(cell.operation)
                names.add(step.name)
    for one in hidden(Release(steps=tuple(steps)), options) if namespaces is None else ():
        found["*", "*", "*", f"no request for {' or '.join(one.what)} is sent to Gatehouse"][1].add(
            one.step.name
        )
    return [
        dict(zip(("kind", "group", "resource", "reason"), key, strict=True))
        | {"operations": sorted(operations), "steps": sorted(names)}
        for key, (operations, names) in sorted(found.items())
    ]


def _claims(release: Release, recorded: tuple[str, ...] = ()) -> set[Claim]:
    """Of both phases, since either call is enough to replay a request. Versions are converted."""
    mutating, validating = (
        claims_of(release, p, _DISCOVERY, recorded) for p in (Phase.MUTATE, Phase.VALIDATE)
    )
    return {
        claim._replace(cell=claim.cell._replace(version="*", scope=_scope(claim.cell)))
        for claims in (*mutating.values(), *with_subresources(validating, release, _DISCOVERY).values())
        for claim in claims
        if claim.cell.subresource or claim.cell.operation != "CONNECT"  # only subresources take that
        if not _only_guards_metadata(claim.change)
    }


def _only_guards_metadata(change: Change | None) -> bool:
    """Every rule on a label also watches `status` and `binding`, which are no usual ways to change one."""
    fields = change.fields if change else ()
    return bool(fields) and all(field.pattern[0] == "metadata" for field in fields)


def _scope(cell: Cell) -> str:
    return cell.scope if cell.resource == "*" else "*"


def _within(claims: set[Claim], namespaces: Collection[str] | None) -> Iterator[Claim]:
    for claim in claims:
        if namespaces is None:
            yield claim
        elif names := tuple(name for name in namespaces if _admits(claim, name)):
            yield Claim(claim.cell, names)


def _gap(claim: Claim, wanted: set[Claim], hooks: list[set[Claim]], met: set[Cell]) -> str:
    cell = claim.cell
    covered = [_is_covered(claim, claims) for claims in hooks]
    if all(covered):
        return ""
    anyhow = cell._replace(operation="*", subresource="*")
    came = any(anyhow.meet(one) and any(one.meet(own.cell) for own in wanted) for one in met)
    if any(covered):
        return "" if came else SOME_TIME
    others = {other.cell for claims in hooks for other in claims}
    if cell.covers(others):
        whole = {other.cell for claims in hooks for other in claims if _sends(other, claim)}
        return SOME_NAMESPACES if cell.covers(whole) else SOME_CHANGES
    if cell.resource == "*":
        return SOME_KINDS if any(map(cell.meet, others | met)) else NO_HOOK
    # Requests that no hook of ours asked for came by a configuration that someone else keeps.
    return "" if came and not any(map(anyhow.meet, others)) else NO_HOOK


def _skipped(claim: Claim, skip: Sequence[SkipRule]) -> str:
    """The log leaves out only what passed, which is just what a stricter draft could refuse."""
    cell = claim.cell
    resource = f"{cell.resource}/{cell.subresource}".removesuffix("/")
    for rule in skip:
        pairs = ((rule.resource, resource), (rule.group, cell.group), (rule.operation, cell.operation))
        if all(_may_meet(*pair) for pair in pairs) and any(
            _may_meet(rule.namespace, name) for name in claim.namespaces or ("*",)
        ):
            return SKIPPED
    return ""


def _may_meet(pattern: str, name: str) -> bool:
    return has_wildcard(name) or wildcard_match(pattern, name)


def _is_covered(claim: Claim, claims: set[Claim]) -> bool:
    cells = {other.cell for other in claims}
    wider = claim.cell.covers(cells)
    if claim.cell.group == "*" and claim.cell.resource != "*":
        # A custom kind that is named without its group.
        wider |= {cell for cell in cells if claim.cell.covers({cell._replace(group="*")})}
    covering = [other for other in claims if other.cell in wider and _sends(other, claim)]
    if any(
        (other.namespaces, other.filters) in (((), ()), (claim.namespaces, claim.filters))
        for other in covering
    ):
        return True
    return bool(claim.namespaces) and all(
        not has_wildcard(name) and any(_admits(other, name) for other in covering)
        for name in claim.namespaces
    )


def _sends(hook: Claim, wanted: Claim) -> bool:
    """Whether the hook asked for every change that is wanted."""
    if hook.change is None or wanted.change is None:
        return hook.change is None
    return wanted.change.fields <= hook.change.fields


def _admits(claim: Claim, namespace: str) -> bool:
    if claim.namespaces and not any(wildcard_match(pattern, namespace) for pattern in claim.namespaces):
        return False
    return all(
        next((wanted for pattern, wanted in reversed(rows) if wildcard_match(pattern, namespace)), True)
        for rows in claim.filters
    )


def _kind(cell: Cell, step: Step) -> str:
    if known := kinds.by_resource(cell.group, cell.resource):
        return known.kind
    named = (target.kind for rule in step.program.rules for target in rule.targets)
    return next((kind for kind in named if kinds.guess_plural(kind) == cell.resource), cell.resource)
