import pytest

from tests.admission.plugins.openshift import mistake, status_of
from tests.admission.plugins.tables.run_once_duration import row

NAME = "RunOnceDuration"


@pytest.mark.parametrize(
    "example, text", [(row(annotation="1h"), "'1h' is not a whole number"), (row(gone=["shop"]), "not exist")]
)
def test_errors(example, text):
    assert text in status_of(example.mutated(NAME))[1]


def test_mistakes():
    assert "greater than 0" in mistake(NAME, row(cap=0).config)
    assert "RunOnceDurationConfig" in mistake(NAME, {"kind": "ImagePolicyConfig"})
