from dataclasses import replace

from admission.cluster.no_cluster import NoCluster
from tests.admission.plugins.examples import messages
from tests.admission.plugins.tables.persistent_volume_claim_resize import EXAMPLES


def test_wording():
    assert messages(EXAMPLES["fixed class"].validated("PersistentVolumeClaimResize")) == [
        "spec.resources.requests.storage: the claim cannot grow, as its storage class 'fixed' does not set allowVolumeExpansion; keep it at 1Gi"
    ]


def test_a_failed_lookup_refuses():
    example = replace(EXAMPLES["grows"], cluster=NoCluster())
    assert "there is no cluster" in messages(example.validated("PersistentVolumeClaimResize"))[0]
