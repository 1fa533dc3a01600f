"""From a release to its two webhook configurations. Nothing here touches a cluster.

Hooks divide requests, never steps: a phase has a closed hook for the requests that an enforcing step
with the failure policy Fail could match, and an open hook for the rest of what the release could match.
"""

import base64
from collections.abc import Mapping, Set
from dataclasses import dataclass

from admission.cluster.discovery import Discovery
from admission.cluster.offline import NAME_LABEL
from admission.registration import names
from admission.registration.cells import Cell, as_rules, from_rules
from admission.registration.claims import REVIEW_GROUPS, Claim, Claims, claims_of
from admission.registration.conditions import condition, with_aliases
from admission.registration.options import Options
from admission.release import Release
from admission.review import Phase
from admission.rule import FailurePolicy
from admission.values import JsonObject, dig_list

MAX_CONDITION_LENGTH = 60_000
"""The apiserver takes 100,000 characters."""

_NOT_A_REVIEW = f"!(request.resource.group in {list(REVIEW_GROUPS)})"
_NOT_THE_HOLD = (
    "!(request.resource.resource == 'configmaps' && has(request.namespace) && has(request.name)"
    f" && request.namespace == '{names.HOLD_NAMESPACE}' && request.name == '{names.HOLD}')"
)


@dataclass(frozen=True, slots=True)
class Registrant:
    """The installation that registers."""

    installation: str
    options: Options
    ca_bundle: bytes


@dataclass(frozen=True, slots=True)
class _Share:
    """The requests of one hook."""

    cells: Set[Cell]
    conditions: Mapping[str, str]


def configuration(
    release: Release,
    phase: Phase,
    discovery: Discovery,
    registrant: Registrant,
    current: JsonObject | None = None,
) -> JsonObject:
    """Of `current`, what the cluster holds now, only the rules for groups of unknown content count."""
    claims = claims_of(release, phase, discovery, registrant.options.recorded_kinds)
    for hook in dig_list(current, "webhooks"):
        for policy, found in claims.items():
            if hook["name"] == names.hook(phase, policy):
                held = from_rules(dig_list(hook, "rules"))
                found.update(Claim(cell) for cell in held if cell.group in discovery.unknown_groups)
    shares = _divide(claims, discovery)
    if any(len(text) > MAX_CONDITION_LENGTH for s in shares.values() for text in s.conditions.values()):
        shares = _divide({policy: {Claim(c.cell) for c in claims[policy]} for policy in claims}, discovery)
    return {
        "apiVersion": names.API_VERSION,
        "kind": names.KINDS[phase],
        "metadata": {
            "name": names.configuration(registrant.installation),
            "labels": names.MANAGED | {names.INSTALLATION_LABEL: registrant.installation},
            "annotations": names.PRUNABLE,
        },
        "webhooks": [_hook(phase, policy, s, registrant) for policy, s in shares.items() if s.cells],
    }


def _divide(claims: Claims, discovery: Discovery) -> dict[FailurePolicy, _Share]:
    closed, open_ = _needed(claims[FailurePolicy.FAIL]), _needed(claims[FailurePolicy.IGNORE])
    closed_cells = {claim.cell for claim in closed}
    for cell in tuple(closed_cells):
        closed_cells.update(_other_versions(cell, {claim.cell for claim in open_}, discovery))
    taken = {claim.cell._replace(version="*") for claim in closed if claim.everywhere}
    open_ = {claim for claim in open_ if not claim.cell.covers(taken)}
    open_cells = {claim.cell for claim in open_}
    open_conditions = _limited(open_)
    if contested := {claim for claim in closed if _overlaps(claim.cell, open_cells)}:
        open_conditions["not-for-the-closed-hook"] = f"!{condition(contested)}"
    return {
        FailurePolicy.FAIL: _Share(closed_cells, _limited(closed)),
        FailurePolicy.IGNORE: _Share(open_cells, open_conditions),
    }


def _needed(claims: set[Claim]) -> set[Claim]:
    whole = {claim.cell for claim in claims if claim.everywhere}
    return {claim for claim in claims if claim.everywhere or not claim.cell.covers(whole)}


def _limited(claims: set[Claim]) -> dict[str, str]:
    return {} if all(claim.everywhere for claim in claims) else {"in-the-release": condition(claims)}


def _overlaps(cell: Cell, others: Set[Cell]) -> bool:
    return any(alias.meet(other) for alias in with_aliases(cell) for other in others)


def _other_versions(cell: Cell, open_cells: Set[Cell], discovery: Discovery) -> set[Cell]:
    """The closed hook takes a resource in all its versions, so it must ask for those of the open steps."""
    if cell.version == "*":
        return set()
    place = (cell.group, cell.version, cell.resource)
    converted = any(place == (r.group, r.version, r.resource) for r in discovery.resources)
    wanted = (other for other in open_cells if other.version != "*" or not converted)
    return {both for other in wanted if (both := other.meet(cell._replace(version="*")))}


def _hook(phase: Phase, policy: FailurePolicy, share: _Share, registrant: Registrant) -> JsonObject:
    """With every default spelt out, so that it equals what the apiserver stores."""
    options = registrant.options
    conditions = dict(share.conditions)
    if any(c.group == "*" and (c.resource == "*" or c.resource.endswith("reviews")) for c in share.cells):
        conditions["not-an-authentication-review"] = _NOT_A_REVIEW
    if names.HOLD_NAMESPACE not in options.exclusions:
        conditions["not-the-emergency-exit"] = _NOT_THE_HOLD
    outside = {"key": NAME_LABEL, "operator": "NotIn", "values": options.exclusions}
    return {
        "name": names.hook(phase, policy),
        "admissionReviewVersions": ["v1"],
        "clientConfig": _address(phase, options)
        | {"caBundle": base64.b64encode(registrant.ca_bundle).decode()},
        "failurePolicy": policy.value,
        "matchPolicy": "Equivalent",
        "namespaceSelector": {"matchExpressions": [outside]} if options.exclusions else {},
        "objectSelector": {},
        "matchConditions": [{"name": name, "expression": text} for name, text in conditions.items()],
        "rules": as_rules(share.cells),
        "sideEffects": "NoneOnDryRun",
        "timeoutSeconds": options.timeout,
        # What a later webhook adds, such as a sidecar, must meet the mutators too.
        **({"reinvocationPolicy": "IfNeeded"} if phase is Phase.MUTATE else {}),
    }


def _address(phase: Phase, options: Options) -> JsonObject:
    if service := options.by_service:
        return {"service": service._asdict() | {"path": f"/{phase}"}}
    return {"url": f"{options.url.rstrip('/')}/{phase}"}
