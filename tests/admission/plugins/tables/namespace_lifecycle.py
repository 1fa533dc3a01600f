from tests.admission.plugins.examples import Example, manifest
from tests.admission.plugins.world import World, namespace, thing, updating
from tests.support.engine import pod

GONE, ENDING = World(gone=["shop"]), World(namespace(status={"phase": "Terminating"}))
DELETE, PLACE = {"operation": "DELETE"}, ["metadata.namespace"]
OWN = {"protectedNamespaces": ["shop"]}

EXAMPLES = {
    **{
        f"delete {name}": Example(namespace(name), OWN, [""], request=DELETE)
        for name in ("default", "kube-system", "kube-public", "shop")
    },
    "delete kube-node-lease": Example(namespace("kube-node-lease"), request=DELETE),
    "update default": Example(namespace("default"), request={"operation": "UPDATE"}),
    "create a namespace": Example(namespace(), cluster=GONE),
    "cluster-scoped": Example(thing("v1", "Node", "default"), request=DELETE),
    "active": Example(pod(), cluster=World(namespace(status={"phase": "Active"}))),
    "create in a missing one": Example(pod(), refused=PLACE, cluster=GONE),
    "update in a missing one": Example(pod(), refused=PLACE, request=updating(pod()), cluster=GONE),
    "delete in a missing one": Example(pod(), request=DELETE, cluster=GONE),
    "access review": Example(manifest("authorization.k8s.io/v1", "LocalSubjectAccessReview"), cluster=GONE),
    "create in a terminating one": Example(pod(), refused=PLACE, cluster=ENDING),
    "subresource in a terminating one": Example(
        pod(), refused=PLACE, request={"subResource": "binding"}, cluster=ENDING
    ),
    "update in a terminating one": Example(pod(), request=updating(pod()), cluster=ENDING),
    "an item of a collection has no name": Example(
        namespace("default"), None, [""], request=DELETE | {"name": ""}
    ),
    "finalize a terminating one": Example(
        namespace(), request=updating(namespace(), "finalize"), cluster=ENDING
    ),
    "delete in a terminating one": Example(pod(), request=DELETE, cluster=ENDING),
    "connect in a missing one": Example(
        pod(), request={"operation": "CONNECT", "subResource": "exec"}, cluster=GONE
    ),
}
