from tests.admission.plugins.examples import Example
from tests.admission.plugins.world import pod_with, updating
from tests.support.engine import pod

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
HOST, ZONE = {"topologyKey": "kubernetes.io/hostname"}, {"topologyKey": "topology.kubernetes.io/zone"}
SECOND = [f"spec.affinity.podAntiAffinity.{REQUIRED}[1].topologyKey"]


def apart(*terms, kind="podAntiAffinity", strength=REQUIRED):
    return pod_with(affinity={kind: {strength: list(terms)}})


EXAMPLES = {
    "no affinity": Example(pod()),
    "by host": Example(apart(HOST)),
    "by zone": Example(apart(HOST, ZONE), refused=SECOND),
    "no key": Example(apart(HOST, {}), refused=SECOND),
    "preferred": Example(
        apart({"podAffinityTerm": ZONE}, strength="preferredDuringSchedulingIgnoredDuringExecution")
    ),
    "affinity": Example(apart(ZONE, kind="podAffinity")),
    "spread": Example(pod_with(topologySpreadConstraints=[ZONE])),
    "update keeps a term": Example(apart(ZONE), request=updating(apart(ZONE))),
    "update adds a term": Example(apart(HOST, ZONE), refused=SECOND, request=updating(apart(HOST))),
}
