"""The hosts, permissions and APIs that a release lacks."""

import pytest

from admission.cluster.connection import Connection
from admission.cluster.queries import NAMESPACES, Read
from admission.engine.release import Release
from admission.releases.requirements import lacking
from devtools.credentials import write_credentials
from devtools.process import wait_until
from tests.admission.images.support import by_key, cel, cel_key, classic
from tests.support.engine import release_of
from tests.support.loopback import serving
from tests.support.steps import step

BARRED = "step: it calls api.example:8443, which is not allowed; give --allow-host api.example:8443"
OFFLINE = {  # name: (step, allowed hosts, [(blocks, messages)])
    "needs nothing": (step(), (), []),
    "allowed": (step(hosts=["api.example"]), ("*.example:443",), []),
    "another port": (step(hosts=["api.example:8443"]), ("api.example:443",), [(True, [BARRED])]),
    "audit only": (step(hosts=["api.example:8443"], mode="audit"), (), [(False, [BARRED])]),
    "off": (step(hosts=["api.example"], mode="off"), (), []),
    "any host, some allowed": (step(hosts=["*"]), ("api.example",), []),
    "any host, none allowed": (step(hosts=["*"]), (), [(True, ["step: it calls a host that is only known per request, which is not allowed; allow its hosts with --allow-host"])]),
    "Namespaces have a stand-in": (step(reads=[NAMESPACES]), (), []),
    "no cluster": (step(reads=[Read("v1", "pods")]), (), [(False, ["step: it reads the cluster, and there is none; give --kubeconfig or --in-cluster"])]),
}  # fmt: skip


def found(connection, *steps):
    return [(lack.blocks, lack.messages()) for lack in lacking(Release(1, steps), connection)]


@pytest.mark.parametrize("step, hosts, expected", OFFLINE.values(), ids=list(OFFLINE))
def test_without_a_cluster(step, hosts, expected):
    assert found(Connection(allowed_hosts=hosts), step) == expected


def test_permissions(control_plane, create, space):
    rbac = f"/apis/rbac.authorization.k8s.io/v1/namespaces/{space}"
    create(
        f"{rbac}/roles", "maps", rules=[{"apiGroups": [""], "resources": ["configmaps"], "verbs": ["get"]}]
    )
    subjects = [{"kind": "User", "name": "dev"}]
    create(f"{rbac}/rolebindings", "maps", roleRef={"kind": "Role", "name": "maps"}, subjects=subjects)
    reads = [
        Read("v1", "configmaps", cached=True),
        Read("apps/v1", kind="Deployment", verb="list"),
        Read("*", "*"),
    ]
    tenant, dev = step(name="tenant", namespace=space, reads=reads), Connection(control_plane.dev_kubeconfig)
    lacked = f"tenant: Gatehouse may not list deployments.apps in {space}; grant that to its account"
    wait_until(lambda: found(dev, tenant) == [(True, [lacked])], "the binding")
    assert found(Connection(control_plane.kubeconfig), tenant, step(reads=reads)) == []


UNSERVED = {  # name: (read, what is said to be missing)
    "a kind": (Read("none.example/v1", kind="Unserved"), "Unserved of none.example/v1"),
    "a resource": (Read("user.openshift.io/v1", "users"), "users of user.openshift.io/v1"),
    "an old version": (Read("batch/v1beta1", "cronjobs"), "cronjobs of batch/v1beta1"),
    "a served subresource": (Read("v1", "resourcequotas/status", verb="update"), None),
    "known per request": (Read("none.example/v1", "*"), None),
}


@pytest.mark.parametrize("read, missing", UNSERVED.values(), ids=list(UNSERVED))
def test_an_api_that_the_cluster_lacks_is_a_warning(control_plane, read, missing):
    text = f"step: it uses {missing}, which the cluster does not serve; install that API, or do without it"
    lacks = found(Connection(control_plane.kubeconfig), step(reads=[read]))
    assert lacks == ([(False, [text])] if missing else [])


def test_a_cluster_that_does_not_answer_blocks_nothing(tmp_path):
    with serving(lambda call: call.reply(503)) as server:
        write_credentials(tmp_path, server.url)
        lacks = found(Connection(tmp_path / "admin.kubeconfig"), step(reads=[NAMESPACES]))
    assert lacks == [(False, ["step: its permissions were not checked: the apiserver answered 503"])]


PULLING = {"imageRegistryCredentials": {"secrets": ["pull"]}}
READING = {"context": [{"name": "data", "imageRegistry": {"reference": "127.0.0.1/a", **PULLING}}]}
IMAGE_SECRETS = {  # name: (policy, allowed Secrets, those that are missed)
    "a key": (classic(by_key("k8s://keys/cosign")), (), ["keys/cosign"]),
    "an allowed key": (classic(by_key("k8s://keys/cosign")), ("keys/*",), []),
    "a bare name": (classic(**PULLING), ("keys/cosign",), ["NAMESPACE/pull"]),
    "a bare name that is placed": (classic(**PULLING), ("keys/cosign", "kyverno/pull"), []),
    "a tenant's": (classic(namespace="shop", **PULLING), ("kyverno/pull",), ["shop/pull"]),
    "in a context entry": (classic(rule=READING), (), ["NAMESPACE/pull"]),
    "for signatures": (cel(cel_key("k8s://keys/cosign", source={"PullSecrets": [{"name": "pull"}]})), (), ["NAMESPACE/pull", "keys/cosign"]),
}  # fmt: skip


@pytest.mark.parametrize("policy, allowed, missed", IMAGE_SECRETS.values(), ids=list(IMAGE_SECRETS))
def test_the_secrets_of_image_policies(policy, allowed, missed):
    lacks = lacking(release_of(policy), Connection(allowed_secrets=allowed))
    assert [secret for lack in lacks for secret in lack.secrets] == missed
