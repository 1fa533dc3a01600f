from tests.admission.plugins.examples import messages
from tests.admission.plugins.openshift import mistake
from tests.admission.plugins.tables.restricted_endpoints_admission import (
    EXAMPLES,
)

NAME = "openshift.io/RestrictedEndpointsAdmission"


def test_wording():
    assert messages(EXAMPLES["changed"].validated(NAME)) == [
        "subsets[0].addresses[0].ip: 10.128.0.7 is in the restricted range 10.128.0.0/14; "
        "remove it, or ask for the right to create endpoints/restricted"
    ]
    assert "restrictedCIDRs[0]: 'pods' is not a CIDR range" in mistake(NAME, {"restrictedCIDRs": ["pods"]})
