import pytest

from tests.admission.plugins.openshift import mistake, status_of
from tests.admission.plugins.tables.external_ip_ranger import FIRST, row

NAME = "ExternalIPRanger"


def test_the_refusal():
    code, message = status_of(row([FIRST]).validated(NAME))
    assert code == 422
    assert "203.0.113.1 is in no allowed range; use an address in 192.0.2.0/24, 2001:db8::/32" in message


@pytest.mark.parametrize("text", ["192.0.2.1", "!", "192.0.2.0/33"])
def test_a_malformed_range(text):
    assert "is not a CIDR range" in mistake(NAME, {"externalIPNetworkCIDRs": [text]})
