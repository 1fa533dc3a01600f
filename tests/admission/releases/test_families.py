"""What follows from the descriptors of the policy families."""

import pkgutil
import subprocess
import sys
from dataclasses import replace

import pytest

import admission.policies
from admission.base.errors import Invalid
from admission.documents.document import Document
from admission.policies.family import Crd
from admission.policies.kyverno.descriptor import FAMILY
from admission.registration.policy_kinds import POLICY_KINDS
from admission.releases.document_kinds import compile_document, is_policy
from admission.releases.families import FAMILIES, KINDS


def test_each_folder_of_policies_is_a_listed_family():
    folders = [one.name for one in pkgutil.iter_modules(admission.policies.__path__) if one.ispkg]
    described = [pkgutil.resolve_name(f"admission.policies.{name}.descriptor:FAMILY") for name in folders]
    assert described
    assert [family for family in described if family not in FAMILIES] == []


def test_each_kind_has_one_family_and_a_compiler():
    assert sum(len(family.kinds) for family in FAMILIES) == len(KINDS)
    assert all(callable(pkgutil.resolve_name(kind.compiler)) for kind in KINDS.values())


def test_no_compiler_is_imported_before_its_first_use():
    code = "import sys, admission.releases.linking; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert {kind.compiler.partition(":")[0] for kind in KINDS.values()}.isdisjoint(loaded.split())


def test_a_kind_may_be_added_while_running():
    key, spec = ("example.com", "SharedList"), {"kubernetesResource": {"version": "v1", "resource": "nodes"}}
    body = {"apiVersion": "example.com/v2", "kind": "SharedList", "metadata": {"name": "a"}, "spec": spec}
    assert not is_policy(Document(body))
    with pytest.raises(Invalid, match="is not supported"):
        compile_document(Document(body))
    FAMILY.add(replace(KINDS["kyverno.io", "GlobalContextEntry"], group=key[0], name=key[1], crd=Crd()))
    try:
        assert is_policy(Document(body))
        assert compile_document(Document(body)).identity.full == "SharedList.example.com/a"
        assert "sharedlists.example.com" in [kind.name for kind in POLICY_KINDS.values()]
    finally:
        del FAMILY.kinds[key]
