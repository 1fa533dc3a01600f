from tests.admission.plugins.examples import messages
from tests.admission.plugins.tables.priority import EXAMPLES


def test_wording():
    assert messages(EXAMPLES["a priority with no class"].mutated("Priority")) == [
        "spec.priority: the pod's priority class makes this 0; remove it"
    ]
