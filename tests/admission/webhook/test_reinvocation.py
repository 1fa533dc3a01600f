"""A mutator with `reinvocationPolicy: Never` runs once, however often a real apiserver calls."""

import pytest

from devtools.process import wait_until
from tests.admission.policies.cel.support import mutator, rules

PODS = "/api/v1/namespaces/default/pods"
CREATES = rules(operations=["CREATE"])
# The apiserver's own ServiceAccount plugin gives a new container a mount, and then calls its webhooks again.
SIDECAR = (
    "[JSONPatch{op: 'add', path: '/spec/containers/-', value: "
    "Object.spec.containers{name: 'side-' + string(size(object.spec.containers)), image: 'proxy'}}]"
)
COUNT = "Object{spec: Object.spec{hostname: object.spec.?hostname.orValue('') + string(size(object.spec.containers))}}"


@pytest.fixture(scope="module")
def cluster(new_control_plane):
    return new_control_plane(controllers=True)


@pytest.fixture(scope="module")
def server(new_gatehouse, cluster):
    wait_until(lambda: cluster.request("GET", "/api/v1/namespaces/default/serviceaccounts/default").status == 200, "the account")  # fmt: skip
    return new_gatehouse(cluster=cluster)


def created(cluster, **metadata):
    spec = {"containers": [{"name": "app", "image": "nginx"}]}
    reply = cluster.request("POST", PODS, {"metadata": {"generateName": "web-", **metadata}, "spec": spec})
    assert reply.status == 201, reply.body
    return reply.body


def test_alone(server, cluster):
    server.publish(mutator(SIDECAR, name="a", matchConstraints=CREATES))
    assert [one["name"] for one in created(cluster)["spec"]["containers"]] == ["app", "side-1"]


@pytest.mark.parametrize(
    "annotations", [None, {"team": "a"}, {"gatehouse.dev/first-call": "no", "team": "a"}]
)
def test_beside_a_mutator_that_is_called_again(server, cluster, annotations):
    server.publish(
        mutator(SIDECAR, name="a", matchConstraints=CREATES),
        mutator(COUNT, name="b", matchConstraints=CREATES, reinvocationPolicy="IfNeeded"),
    )
    pod = created(cluster, annotations=annotations)
    assert [one["name"] for one in pod["spec"]["containers"]] == ["app", "side-1"]
    assert pod["spec"]["hostname"] == "22"
    assert pod["metadata"].get("annotations") == (annotations and {"team": "a"})
