import pytest

from admission.base.errors import LookupFailed
from admission.cluster.queries import Get
from admission.engine.reply import response
from tests.admission.plugins.examples import Example
from tests.admission.plugins.tables.namespace_exists import GONE
from tests.support.engine import Answers, pod


@pytest.mark.parametrize(
    "cluster, code, text",
    [
        (GONE, 404, "metadata.namespace: the namespace 'shop' does not exist; create it first"),
        (Answers({Get("v1", "namespaces", "", "shop"): LookupFailed("no answer")}), 500, "no answer"),
    ],
)
def test_status(cluster, code, text):
    status = response(Example(pod(), cluster=cluster).validated("NamespaceExists"))["status"]
    assert status["code"] == code
    assert text in status["message"]
