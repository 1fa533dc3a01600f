"""The webhook configurations, of which two follow from a release. Nothing here touches a cluster.

Hooks divide requests, never steps: a phase has a closed hook for the requests that an enforcing step
with the failure policy Fail could match, and an open hook for the rest of what the release could match.
Resources that the apiserver must convert have such a pair of their own.
"""

import base64
from collections.abc import Mapping, Set
from dataclasses import dataclass, field

import orjson

from admission.base.wildcard import compile_wildcards
from admission.cluster.discovery import Discovery
from admission.cluster.no_cluster import NAME_LABEL
from admission.engine.release import Release
from admission.kube.review import Phase
from admission.registration import names
from admission.registration.addresses import address
from admission.registration.claims import REVIEW_GROUPS, Claim, Claims, claims_of
from admission.registration.conditions import condition, with_aliases
from admission.registration.options import Options
from admission.registration.policy_kinds import OPEN_GROUPS, POLICY_KINDS
from admission.registration.reinvocation import with_reinvocation
from admission.registration.resource_rules import Cell, as_rules, from_rules
from admission.registration.subresources import with_subresources
from admission.registration.versions import choose_versions, split_by_version
from admission.releases.exclusions import Exclusions
from admission.releases.predecessors import PREDECESSORS
from admission.rule import FailurePolicy
from admission.targets import WRITES
from admission.values import JsonObject, dig_list

MAX_CONDITION_LENGTH = 60_000
"""The apiserver takes 100,000 characters."""
PROBE_TIMEOUT_SECONDS = 5
"""The most that a probe, and with it a worker, waits for a webhook that hangs."""

_EVENTS = frozenset({Cell("CREATE", group, "*", "events") for group in ("", "events.k8s.io")})
_ANY_NAMESPACED = Cell("*", "*", "*", "*", "*", "Namespaced")
_RBAC = "rbac.authorization.k8s.io"
_ROLES = frozenset({Cell("*", _RBAC, "*", name) for name in ("clusterroles", "clusterrolebindings")})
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
    username: str = ""
    """The workers', as the apiserver knows it."""
    roles: tuple[str, ...] = ()
    """The names of its ClusterRoles, which their bindings share."""
    token: str = field(default="", repr=False)
    """It ends each hook's path. With none given, `reconcile` keeps the cluster's, or makes one."""
    only_mends: bool = False
    """It leaves alone what bears a seal, since whoever wrote that may have a newer release or flags."""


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
    if phase is Phase.VALIDATE:
        claims = with_subresources(claims, release, discovery)
    for hook in dig_list(current, "webhooks"):
        for policy, found in claims.items():
            if hook["name"] in (names.hook(phase, policy), names.hook(phase, policy, converts=True)):
                held = from_rules(dig_list(hook, "rules"))
                found.update(Claim(cell) for cell in held if cell.group in discovery.unknown_groups)
    if registrant.options.shadow:
        claims = {FailurePolicy.FAIL: set(), FailurePolicy.IGNORE: set().union(*claims.values())}
    # Whoever manages policies by kubectl must be able to delete one while the webhook is down.
    spared = set(map(Claim, _policy_cells("DELETE") if registrant.options.follows else ()))
    if homes := predecessors_namespaces(release, discovery, registrant.options):
        spared.add(Claim(_ANY_NAMESPACED, homes))
    rest, converted, not_converted = split_by_version(claims, choose_versions(release, phase, discovery))
    hooks = []
    for converts, part in ((False, rest), (True, converted)):
        for policy, share in _shares(part, discovery, spared).items():
            if share.cells:
                conditions = {**share.conditions, **({} if converts else not_converted)}
                hook = _resource_hook(phase, policy, _Share(share.cells, conditions), registrant)
                hooks.append(hook | {"name": names.hook(phase, policy, converts)})
    if phase is Phase.MUTATE and not registrant.options.shadow:
        hooks = list(with_reinvocation(hooks, release, discovery, registrant.token, registrant.options))
    return _configuration(phase, "", registrant, hooks)


def predecessors_namespaces(release: Release, discovery: Discovery, options: Options) -> tuple[str, ...]:
    """Where an earlier controller must be able to start while the webhook is down, for the way back."""
    served = {(one.group, one.kind) for one in discovery.resources}
    found = {engine.namespace for engine in PREDECESSORS.values() if engine.own_kind in served}
    found.add(options.kyverno_config.partition("/")[0])
    found.update(one.home for one in release.exemptions if isinstance(one, Exclusions))
    return tuple(sorted(found - {"", *options.exclusions, *options.included_namespaces}))


def _shares(claims: Claims, discovery: Discovery, spared: Set[Claim]) -> dict[FailurePolicy, _Share]:
    shares = _divide(claims, discovery, spared)
    if any(len(text) > MAX_CONDITION_LENGTH for s in shares.values() for text in s.conditions.values()):
        coarse = {policy: {Claim(c.cell, change=c.change) for c in found} for policy, found in claims.items()}
        return _divide(coarse, discovery, spared)
    return shares


def policy_configuration(phase: Phase, registrant: Registrant) -> JsonObject:
    """It fails open: an invalid policy that gets past it is never published, and its status says why."""
    name = names.DEFAULT_POLICY if phase is Phase.MUTATE else names.CHECK_POLICY
    cells = {cell for operation in WRITES for cell in _policy_cells(operation)}
    return _configuration(phase, names.POLICIES, registrant, [_hook(phase, name, cells, registrant)])


def _policy_cells(operation: str) -> frozenset[Cell]:
    places = [(kind.group, kind.resource) for kind in POLICY_KINDS.values()]
    places += ((group, "*") for group in OPEN_GROUPS)
    return frozenset(Cell(operation, group, "*", resource) for group, resource in places)


def verify_configuration(registrant: Registrant) -> JsonObject:
    """It gets nothing but this installation's probes."""
    hook = _hook(Phase.MUTATE, names.VERIFY, {Cell("CREATE", "", "v1", "events")}, registrant) | {
        "objectSelector": {"matchLabels": {names.PROBE_LABEL: registrant.installation}},
        "timeoutSeconds": min(registrant.options.timeout, PROBE_TIMEOUT_SECONDS),
    }
    return _configuration(Phase.MUTATE, names.VERIFY, registrant, [hook])


def _configuration(phase: Phase, purpose: str, registrant: Registrant, hooks: list[JsonObject]) -> JsonObject:
    return {
        "apiVersion": names.API_VERSION,
        "kind": names.KINDS[phase],
        "metadata": {
            "name": names.configuration(registrant.installation, purpose),
            "labels": names.MANAGED | {names.INSTALLATION_LABEL: registrant.installation},
            "annotations": names.PRUNABLE,
        },
        "webhooks": hooks,
    }


def _divide(claims: Claims, discovery: Discovery, spared: Set[Claim]) -> dict[FailurePolicy, _Share]:
    """The `spared` requests go to the open hook, whichever steps they are for."""
    closed, open_ = _needed(claims[FailurePolicy.FAIL]), _needed(claims[FailurePolicy.IGNORE])
    closed_cells = {claim.cell for claim in closed}
    for cell in tuple(closed_cells):
        closed_cells.update(_other_versions(cell, {claim.cell for claim in open_}, discovery))
    taken = {claim.cell._replace(version="*") for claim in closed if claim.everywhere}
    open_ = {claim for claim in open_ if not claim.cell.covers(taken)}
    moved = {
        (claim._replace(cell=both, namespaces=spaces), one._replace(cell=both))
        for claim in closed
        for one in spared
        if (both := claim.cell.meet(one.cell)) and (spaces := _shared_namespaces(claim, one)) is not None
    }
    open_ |= {claim for claim, _ in moved}
    open_cells = {claim.cell for claim in open_}
    closed_conditions, open_conditions, unless = _limited(closed), _limited(open_), ""
    if moved:
        is_spared = condition(one for _, one in moved)
        closed_conditions["not-a-way-out-of-an-outage"], unless = f"!{is_spared}", f" || {is_spared}"
    if contested := {claim for claim in closed if _overlaps(claim.cell, open_cells)}:
        open_conditions["not-for-the-closed-hook"] = f"!{condition(contested)}{unless}"
    return {
        FailurePolicy.FAIL: _Share(closed_cells, closed_conditions),
        FailurePolicy.IGNORE: _Share(open_cells, open_conditions),
    }


def _shared_namespaces(claim: Claim, spared: Claim) -> tuple[str, ...] | None:
    """None if they have none in common."""
    if not spared.namespaces:
        return claim.namespaces
    patterns = claim.namespaces or ("*",)
    return tuple(filter(compile_wildcards(patterns), spared.namespaces)) or None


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


def _resource_hook(phase: Phase, policy: FailurePolicy, share: _Share, registrant: Registrant) -> JsonObject:
    options = registrant.options
    conditions = dict(share.conditions)
    if any(c.group == "*" and (c.resource == "*" or c.resource.endswith("reviews")) for c in share.cells):
        conditions["not-an-authentication-review"] = _NOT_A_REVIEW
    if names.HOLD_NAMESPACE not in options.exclusions:
        conditions["not-the-emergency-exit"] = _NOT_THE_HOLD
    if registrant.username and any(_overlaps(cell, _EVENTS) for cell in share.cells):
        conditions["not-our-own-event"] = _not_our_event(registrant.username)
    if registrant.roles and any(_overlaps(cell, _ROLES) for cell in share.cells):
        conditions["not-our-own-role"] = _not_our_role(registrant.roles, options.home)
    outside = {"key": NAME_LABEL, "operator": "NotIn", "values": options.exclusions}
    return _hook(phase, phase.value, share.cells, registrant) | {
        "failurePolicy": policy.value,
        "namespaceSelector": {"matchExpressions": [outside]} if options.exclusions else {},
        "matchConditions": [{"name": name, "expression": text} for name, text in conditions.items()],
        "sideEffects": "NoneOnDryRun",
        # What a later webhook adds, such as a sidecar, must meet the mutators too.
        **({"reinvocationPolicy": "IfNeeded"} if phase is Phase.MUTATE else {}),
    }


def _not_our_event(username: str) -> str:
    """Anyone can write a component's name, so the user counts too. Each Events API has its own field."""
    fields = ("reportingComponent", "reportingController")
    ours = " || ".join(f"has(object.{field}) && object.{field} == '{names.COMPONENT}'" for field in fields)
    return (
        "!(request.operation in ['CREATE', 'UPDATE'] && request.resource.resource == 'events'"
        " && request.resource.group in ['', 'events.k8s.io'] && has(request.userInfo.username)"
        f" && request.userInfo.username == {orjson.dumps(username).decode()} && ({ours}))"
    )


def _not_our_role(roles: tuple[str, ...], namespace: str) -> str:
    """So that Helm can always upgrade and uninstall. A binding is ours only while it grants nothing else."""
    subjects = f"object.subjects.all(s, s.kind == 'ServiceAccount' && s.namespace == '{namespace}')"
    return (
        f"!(request.resource.group == '{_RBAC}' && has(request.name)"
        f" && request.name in {orjson.dumps(roles).decode()} && (request.resource.resource == 'clusterroles'"
        " || request.resource.resource == 'clusterrolebindings' && (request.operation == 'DELETE'"
        f" || object.roleRef.name == request.name && has(object.subjects) && {subjects})))"
    )


def _hook(phase: Phase, path: str, cells: Set[Cell], registrant: Registrant) -> JsonObject:
    """An open hook with every default spelt out, so that it equals what the apiserver stores."""
    return {
        "name": f"{path}.{names.DOMAIN}",
        "admissionReviewVersions": ["v1"],
        "clientConfig": address(path, registrant.token, registrant.options)
        | {"caBundle": base64.b64encode(registrant.ca_bundle).decode()},
        "failurePolicy": FailurePolicy.IGNORE.value,
        "matchPolicy": "Equivalent",
        "namespaceSelector": {},
        "objectSelector": {},
        "matchConditions": [],
        "rules": as_rules(cells),
        "sideEffects": "None",
        "timeoutSeconds": registrant.options.timeout,
        **({"reinvocationPolicy": "Never"} if phase is Phase.MUTATE else {}),
    }
