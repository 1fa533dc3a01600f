from tests.admission.plugins.examples import Example
from tests.admission.plugins.world import World, namespace, updating
from tests.support.engine import pod

NAME, GONE = "NamespaceAutoProvision", World(gone=["shop"])

EXAMPLES = {
    "it exists": Example(pod(), cluster=World()),
    "it is missing": Example(pod(), cluster=GONE),
    "it is missing, for a subresource": Example(pod(), cluster=GONE, request={"subResource": "binding"}),
    "an update": Example(pod(), cluster=GONE, request=updating(pod())),
    "the namespace itself": Example(namespace(), cluster=GONE),
}
