from tests.admission.plugins.examples import messages
from tests.admission.plugins.tables.always_deny import EXAMPLES


def test_validation_refuses_too():
    assert messages(EXAMPLES["CREATE"].validated("AlwaysDeny")) == [
        "every change is refused here; ask an administrator for an exception"
    ]
