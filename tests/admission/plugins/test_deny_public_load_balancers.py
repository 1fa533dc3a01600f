from tests.admission.plugins.examples import messages
from tests.admission.plugins.tables.deny_public_load_balancers import SCHEME, row


def test_wording():
    assert messages(row("aws", None).validated("DenyPublicLoadBalancers")) == [
        f'metadata.annotations: public load balancers are not allowed; set {SCHEME}: "internal"'
    ]
