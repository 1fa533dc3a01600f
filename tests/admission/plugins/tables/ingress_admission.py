from admission.values import with_value
from tests.admission.plugins.examples import Example, manifest
from tests.admission.plugins.openshift import right
from tests.admission.plugins.world import World, updating

STRICT, FREE = {"restrictNewHosts": True}, {"kind": "IngressAdmissionConfig", "allowHostnameChanges": True}


def ingress(*hosts):
    return manifest("networking.k8s.io/v1", "Ingress", {"rules": [{"host": host} for host in hosts]})


def row(new, old=None, refused=None, verb="get", config=None):
    places = [] if refused is None else [f"spec.rules[{refused}].host"]
    cluster = World(grants=[right(verb, "routes/custom-host", "route.openshift.io")])
    return Example(new, config, places, request=updating(old) if old else {}, cluster=cluster)


EXAMPLES = {
    "a new Ingress": row(ingress("a")),
    "restricted": row(ingress("", "a", "b"), None, 1, "update", STRICT | FREE),
    "with the right": row(ingress("a"), verb="create", config=STRICT),
    "with no host": row(ingress(None), config=STRICT),
    "a new host": row(ingress("a", "b"), ingress("a"), 1, "create"),
    "with the right to update": row(ingress("b"), ingress("a"), verb="update"),
    "changes allowed": row(ingress("b"), ingress("a"), config=FREE),
    "removed, reordered and repeated": row(ingress("b", "a", "a"), ingress("a", "b", "c")),
    "the empty host": row(ingress(None), ingress("a"), 0),
    "the empty host, kept": row(ingress(None, "a"), ingress("a", None)),
    "a TLS host": row(with_value(ingress("a"), ("spec", "tls"), [{"hosts": ["b"]}]), ingress("a")),
    "the older group": row(ingress("b") | {"apiVersion": "extensions/v1beta1"}, ingress("a"), 0),
}
