import pytest

from admission.base.errors import LookupFailed
from admission.cluster.queries import Get
from admission.engine.reply import response
from tests.admission.plugins.examples import Example, manifest
from tests.admission.plugins.world import World, namespace, thing, updating
from tests.support.engine import Answers, pod

GONE = World(gone=["shop"])
PLACE = ["metadata.namespace"]

EXAMPLES = {
    "exists": Example(pod()),
    **{
        name: Example(pod(), refused=PLACE, request={"operation": name}, cluster=GONE)
        for name in ("CREATE", "UPDATE", "DELETE")
    },
    "subresource": Example(pod(), refused=PLACE, request=updating(pod(), "status"), cluster=GONE),
    "connect": Example(pod(), request={"operation": "CONNECT", "subResource": "exec"}, cluster=GONE),
    "access review": Example(
        manifest("authorization.k8s.io/v1", "LocalSubjectAccessReview"), refused=PLACE, cluster=GONE
    ),
    "terminating": Example(pod(), cluster=World(namespace(status={"phase": "Terminating"}))),
    "the namespace itself": Example(namespace(), cluster=GONE),
    "cluster-scoped": Example(thing("v1", "Node", "a"), cluster=World(gone=[""])),
}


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
