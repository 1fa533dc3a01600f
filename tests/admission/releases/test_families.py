"""What follows from the descriptors of the policy families."""

import pkgutil
import subprocess
import sys

import pytest

import admission.policies
from admission.base.errors import Invalid
from admission.documents.document import Document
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


def test_an_open_group_has_kinds_that_no_descriptor_lists():
    group, kind = key = "constraints.gatekeeper.sh", "SharedList"
    body = {"apiVersion": f"{group}/v1beta1", "kind": kind, "metadata": {"name": "a"}, "spec": {}}
    assert key not in list(KINDS)
    assert is_policy(Document(body))
    assert compile_document(Document(body)).identity.full == f"SharedList.{group}/a"
    assert POLICY_KINDS[key].name == f"sharedlist.{group}"
    elsewhere = Document(body | {"apiVersion": "example.com/v2"})
    assert not is_policy(elsewhere)
    with pytest.raises(Invalid, match="is not supported"):
        compile_document(elsewhere)
