from tests.admission.plugins.examples import Example
from tests.admission.plugins.openshift import status_of
from tests.admission.plugins.tables.pod_node_constraints import PINNED


def test_a_failed_access_review_is_an_error():
    assert status_of(Example(PINNED).validated("PodNodeConstraints"))[0] == 500
