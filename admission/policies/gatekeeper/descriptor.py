"""Gatekeeper's kinds, as the rest of Gatehouse sees them."""

from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from admission.documents.identity import Identity
from admission.documents.kinds import Role
from admission.policies.family import Crd, Family, Kind, Predecessor, SuiteFormat
from admission.policies.gatekeeper import names, statuses
from admission.values import JsonObject, dig, dig_list

_HERE = "admission.policies.gatekeeper"
_V1 = ("v1", "v1beta1", "v1alpha1")
_ALPHA = ("v1alpha1",)
_TEMPLATE = "ConstraintTemplate"
_HOMES = ("gatekeeper-system", "openshift-gatekeeper-system", "cattle-gatekeeper-system")
_COLUMNS = (
    {"name": "Enforcement-Action", "type": "string", "jsonPath": ".spec.enforcementAction"},
    {"name": "Total-Violations", "type": "integer", "jsonPath": ".status.totalViolations"},
)


def _holding(**properties: JsonObject) -> JsonObject:
    return {"type": "object", "x-kubernetes-preserve-unknown-fields": True, "properties": properties}


# Templates are read as v1, whose schemas must be complete unless this field says otherwise.
_LEGACY = _holding(
    crd=_holding(spec=_holding(validation=_holding(legacySchema={"type": "boolean", "default": True})))
)


def _companion(group: str, name: str, versions: tuple[str, ...], compiler: str, crd: Crd) -> Kind:
    return Kind(group, name, Role.COMPANION, versions, f"{_HERE}.{compiler}", crd=crd)


def _mutator(name: str, versions: tuple[str, ...] = _V1) -> Kind:
    compiler, crd = f"{_HERE}.mutating:compile_mutator", Crd(plural=name.lower(), status=statuses.MUTATOR)
    return Kind(names.MUTATIONS, name, Role.POLICY, versions, compiler, crd=crd, sees_manifests=True)


@lru_cache(maxsize=1024)
def _constraint(name: str, short_names: str = "") -> Kind:
    """Any name will do. Whether a template defines it is found when a release is linked."""
    return Kind(
        names.CONSTRAINTS,
        name,
        Role.POLICY,
        ("v1beta1", "v1", "v1alpha1"),
        f"{_HERE}.constraint:compile_constraint",
        crd=Crd(
            short_names,
            plural=name.lower(),
            defaults={"enforcementAction": "deny"},
            status=statuses.CONSTRAINT,
            categories=("constraint", "constraints"),
            columns=_COLUMNS,
            defined_by=Identity(names.TEMPLATES, _TEMPLATE, "", name.lower()),
        ),
        fails_unenforced=False,
        sees_manifests=True,
    )


def _defined_in(template: JsonObject) -> Kind | None:
    given = dig(template, "spec", "crd", "spec", "names")
    kind = str(dig(given, "kind"))
    if not names.KIND.fullmatch(kind) or kind.lower() != dig(template, "metadata", "name"):
        return None
    return _constraint(kind, " ".join(map(str, dig_list(given, "shortNames"))))


_PLAIN = Crd(status=statuses.OTHER)

FAMILY = Family(
    (
        _companion(
            names.TEMPLATES,
            _TEMPLATE,
            _V1,
            "template:compile_template",
            Crd(status=statuses.TEMPLATE, spec_schemas=dict.fromkeys(_V1[1:], _LEGACY), defines=_defined_in),
        ),
        _mutator("Assign"),
        _mutator("AssignImage", _ALPHA),
        _mutator("AssignMetadata"),
        _mutator("ModifySet"),
        _companion(
            names.EXPANSION,
            "ExpansionTemplate",
            ("v1alpha1", "v1beta1"),
            "expansion:compile_expansion",
            replace(_PLAIN, plural="expansiontemplate"),
        ),
        # It has a namespace in a cluster, but acts on all of them, so no tenant may write it.
        _companion(names.CONFIG, "Config", _ALPHA, "config:compile_config", replace(_PLAIN, homes=_HOMES)),
        _companion(names.SYNC_SETS, "SyncSet", _ALPHA, "config:compile_sync_set", _PLAIN),
        _companion(
            names.EXTERNAL_DATA, "Provider", ("v1beta1", "v1alpha1"), "providers:compile_provider", _PLAIN
        ),
    ),
    open_groups={names.CONSTRAINTS: _constraint},
    groups=(
        names.TEMPLATES,
        names.CONSTRAINTS,
        names.MUTATIONS,
        names.EXPANSION,
        names.CONFIG,
        names.SYNC_SETS,
        names.EXTERNAL_DATA,
    ),
    test_groups=(names.TESTS,),
    suites=SuiteFormat(f"{_HERE}.suites:run_suite", kind=(names.TESTS, "Suite")),
    predecessor=Predecessor(
        "Gatekeeper",
        audit_in=statuses.audit_in,
        namespace=_HOMES[0],
        own_kind=("status.gatekeeper.sh", "ConstraintPodStatus"),
        hooks=("validation.gatekeeper.sh", "mutation.gatekeeper.sh"),
        unchecked_requests=f"{_HERE}.preflight:unchecked_requests",
    ),
    starters=Path(__file__).with_name("starters.yaml"),
)
