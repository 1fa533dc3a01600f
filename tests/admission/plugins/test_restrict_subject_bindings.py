import pytest

from tests.admission.plugins.examples import Example, messages
from tests.admission.plugins.openshift import Broken, mistake, status_of
from tests.admission.plugins.tables.restrict_subject_bindings import (
    ANN,
    BY_GROUP,
    ONLY_ANN,
    ROBOT,
    accounts,
    binding,
    restriction,
)
from tests.admission.plugins.world import World
from tests.support.engine import chain, release_of, validate

NAME = "openshift.io/RestrictSubjectBindings"


def test_a_document_of_its_own():
    decision = validate(release_of(chain({"plugin": NAME}), restriction(ONLY_ANN)), binding(ANN, ROBOT))
    assert messages(decision) == [
        "subjects[1]: no RoleBindingRestriction of the namespace 'shop' allows the ServiceAccount "
        "'shop/robot'; remove it, or ask an administrator to allow it"
    ]


@pytest.mark.parametrize(
    "cluster, text",
    [
        (Broken("rolebindingrestrictions"), "rolebindingrestrictions of authorization.openshift.io/v1"),
        (Broken("groups", BY_GROUP), "groups of user.openshift.io/v1"),
        (World(restriction({})), "the RoleBindingRestriction 'web': spec: give exactly one of"),
    ],
)
def test_errors(cluster, text):
    code, message = status_of(Example(binding(ANN), cluster=cluster).validated(NAME))
    assert (code, text in message) == (500, True)


def test_a_restriction_has_one_kind():
    assert "exactly one" in mistake(NAME, {"restrictions": [restriction(ONLY_ANN | accounts())]})
