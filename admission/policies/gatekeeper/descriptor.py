"""Gatekeeper's kinds, as the rest of Gatehouse sees them."""

from functools import lru_cache
from pathlib import Path

from admission.documents.kinds import Role
from admission.policies.family import Family, Kind, SuiteFormat
from admission.policies.gatekeeper import names

_HERE = "admission.policies.gatekeeper"
_V1 = ("v1", "v1beta1", "v1alpha1")
_ALPHA = ("v1alpha1",)


def _companion(group: str, name: str, versions: tuple[str, ...], compiler: str) -> Kind:
    return Kind(group, name, Role.COMPANION, versions, f"{_HERE}.{compiler}")


def _mutator(name: str, versions: tuple[str, ...] = _V1) -> Kind:
    compiler = f"{_HERE}.mutating:compile_mutator"
    return Kind(names.MUTATIONS, name, Role.POLICY, versions, compiler, sees_manifests=True)


@lru_cache(maxsize=1024)
def _constraint(name: str) -> Kind:
    """Any name will do. Whether a template defines it is found when a release is linked."""
    return Kind(
        names.CONSTRAINTS,
        name,
        Role.POLICY,
        ("v1beta1", "v1", "v1alpha1"),
        f"{_HERE}.constraint:compile_constraint",
        fails_unenforced=False,
        sees_manifests=True,
    )


FAMILY = Family(
    (
        _companion(names.TEMPLATES, "ConstraintTemplate", _V1, "template:compile_template"),
        _mutator("Assign"),
        _mutator("AssignImage", _ALPHA),
        _mutator("AssignMetadata"),
        _mutator("ModifySet"),
        _companion(
            names.EXPANSION, "ExpansionTemplate", ("v1alpha1", "v1beta1"), "expansion:compile_expansion"
        ),
        # It has a namespace in a cluster, but acts on all of them, so no tenant may write it.
        _companion(names.CONFIG, "Config", _ALPHA, "config:compile_config"),
        _companion(names.SYNC_SETS, "SyncSet", _ALPHA, "config:compile_sync_set"),
        _companion(names.EXTERNAL_DATA, "Provider", ("v1beta1", "v1alpha1"), "providers:compile_provider"),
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
    starters=Path(__file__).with_name("starters.yaml"),
)
