from tests.admission.plugins.openshift import status_of
from tests.admission.plugins.tables.ingress_admission import EXAMPLES

NAME = "openshift.io/IngressAdmission"


def test_statuses():
    assert [status_of(EXAMPLES[title].validated(NAME))[0] for title in ("restricted", "a new host")] == [
        422,
        403,
    ]
