import pytest

from admission.base.errors import PolicyError
from admission.documents.identity import identity_of
from tests.support.engine import documents


@pytest.mark.parametrize(
    "metadata, cause",
    [
        ("{name: n}", "the name is the boolean false, not text; put it in quotes"),
        ("{name: 2027}", "the name is the number 2027, not text; put it in quotes"),
        ("{name: a, namespace: no}", "the namespace is the boolean false, not text; put it in quotes"),
        ("{}", "the name is missing"),
    ],
)
def test_a_name_that_yaml_does_not_read_as_text(metadata, cause):
    (document,) = documents(f"apiVersion: kyverno.io/v1\nkind: Policy\nmetadata: {metadata}")
    with pytest.raises(PolicyError, match=cause):
        identity_of(document, namespaced=True)
