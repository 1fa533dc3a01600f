from admission.base.errors import LookupFailed
from admission.cluster.queries import ListObjects
from tests.admission.plugins.examples import Example, messages
from tests.admission.plugins.world import claim
from tests.support.engine import Answers


def test_a_failed_list_refuses():
    cluster = Answers({ListObjects("storage.k8s.io/v1", "storageclasses"): LookupFailed("no answer")})
    assert messages(Example(claim(), cluster=cluster).mutated("DefaultStorageClass")) == ["no answer"]
