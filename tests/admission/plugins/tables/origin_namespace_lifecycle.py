from tests.admission.plugins.examples import Example, manifest
from tests.admission.plugins.openshift import build
from tests.admission.plugins.world import World, namespace, thing, updating
from tests.support.engine import pod

GONE = World(gone=["shop"])
REVIEW = manifest("authorization.openshift.io/v1", "LocalSubjectAccessReview")

EXAMPLES = {
    "the namespace exists": Example(build()),
    "it is missing": Example(build(), refused=["metadata.namespace"], cluster=GONE),
    "a route": Example(
        manifest("route.openshift.io/v1", "Route"), None, ["metadata.namespace"], cluster=GONE
    ),
    "it is terminating": Example(build(), cluster=World(namespace(status={"phase": "Terminating"}))),
    "an update": Example(build(), request=updating(build()), cluster=GONE),
    "an access review": Example(REVIEW, cluster=GONE),
    "a cluster-scoped kind": Example(
        thing("image.openshift.io/v1", "Image", "a"), request={"namespace": ""}, cluster=GONE
    ),
    "one of Kubernetes' kinds": Example(pod(), cluster=GONE),
}
