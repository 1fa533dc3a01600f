from admission.kube.review import Origin
from admission.plugins.origin_pod_node_environment import ANNOTATION
from tests.admission.plugins.examples import Example, messages
from tests.admission.plugins.openshift import mistake, status_of
from tests.admission.plugins.tables.origin_pod_node_environment import EXAMPLES, row
from tests.admission.plugins.world import World
from tests.support.engine import chain, mutate, pod, release_of, validate

NAME = "OriginPodNodeEnvironment"


def test_a_pair_that_has_gone_is_refused():
    assert messages(EXAMPLES["the default"].validated(NAME)) == [
        "spec.nodeSelector.zone: the namespace 'shop' runs its pods on nodes with zone=a; set it to 'a'"
    ]


def test_a_step_that_only_warns_blames_a_new_pod_for_a_conflict_alone():
    release = release_of(chain({"plugin": NAME, "mode": "warn", "config": row().config}))

    def blamed(manifest, **request):
        decisions = (phase(release, manifest, World(), **request) for phase in (mutate, validate))
        return sum(len(one.results[0].outcome.violations) for one in decisions)

    assert blamed(pod(), origin=Origin.APISERVER) == 0
    assert blamed(EXAMPLES["conflict"].manifest, origin=Origin.APISERVER) == 1
    assert blamed(pod(), origin=Origin.STAGED) == 0  # as in `apply` and the playground
    assert blamed(pod()) == 1  # as in a scan


def test_errors():
    assert "is not a label" in mistake(NAME, {"defaultNodeSelector": "zone in (a)"})
    assert "is not a label" in status_of(row(annotations={ANNOTATION: "zone!=a"}).mutated(NAME))[1]
    assert "does not exist" in status_of(Example(pod(), cluster=World(gone=["shop"])).mutated(NAME))[1]
