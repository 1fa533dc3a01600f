from tests.admission.plugins.examples import messages
from tests.admission.plugins.tables.limit_pod_hard_anti_affinity_topology import EXAMPLES, SECOND


def test_wording():
    assert messages(EXAMPLES["by zone"].validated("LimitPodHardAntiAffinityTopology")) == [
        f"{SECOND[0]}: required anti-affinity may only keep pods off one node; use kubernetes.io/hostname, or make the term a preferred one"
    ]
