from tests.admission.plugins.examples import Example, manifest
from tests.admission.plugins.world import World, namespace, thing, updating
from tests.support.engine import pod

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
