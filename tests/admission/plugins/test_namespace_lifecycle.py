import pytest

from admission.engine.reply import response
from tests.admission.plugins.tables.namespace_lifecycle import EXAMPLES


@pytest.mark.parametrize(
    "row, code, text",
    [
        ("delete default", 403, "the namespace 'default' may not be deleted"),
        ("create in a missing one", 404, "the namespace 'shop' does not exist"),
        ("create in a terminating one", 403, "the namespace 'shop' is being terminated"),
    ],
)
def test_status(row, code, text):
    status = response(EXAMPLES[row].mutated("NamespaceLifecycle"))["status"]
    assert status["code"] == code
    assert text in status["message"]


def test_controllers_are_told_that_it_is_terminating():
    status = response(EXAMPLES["create in a terminating one"].mutated("NamespaceLifecycle"))["status"]
    assert status["details"] == {
        "causes": [{"reason": "NamespaceTerminating", "field": "metadata.namespace"}]
    }
