"""A real kube-apiserver and a real Gatehouse. The rights are RBAC's, on APIs that are not served."""

import pytest

from admission.plugins.kit.constraints.scc import MCS, UID_RANGE
from devtools.process import wait_until
from tests.admission.plugins.kit.constraints.common import PRIVILEGED
from tests.admission.plugins.kit.constraints.rows import STOCK, annotated, secured
from tests.admission.plugins.world import DEBUG, namespace, thing
from tests.support.engine import chain

RBAC = "rbac.authorization.k8s.io"
DEV = {"kind": "User", "name": "dev"}
PRESET = """
apiVersion: settings.k8s.io/v1alpha1
kind: PodPreset
metadata: {name: tls, namespace: preset}
spec:
  env: [{name: CPU, valueFrom: {resourceFieldRef: {resource: limits.cpu}}}]
  volumeMounts: [{name: tls, mountPath: /tls, readOnly: false}]
  volumes:
    - {name: tls, secret: {secretName: tls}}
    - {name: tmp, emptyDir: {sizeLimit: 1024Mi}}
    - {name: logs, hostPath: {path: /var/log}}
    - {name: token, projected: {sources: [{serviceAccountToken: {path: token}}]}}
    - {name: scratch, ephemeral: {volumeClaimTemplate: {spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}}}
"""
STEPS = {
    "scc": [{"plugin": "SecurityContextConstraint"}, {"plugin": "SCCExecRestrictions"}],
    "psp": [{"plugin": "PodSecurityPolicy"}],
    "preset": [{"plugin": "PodPreset"}, {"plugin": "DenyEscalatingExec"}],
    "gates": [{"plugin": "Initializers", "config": {"initializers": [{"name": "scan.example.com"}]}}],
}


def grant(cluster, home, subject, verb, group, *resources, name=""):
    """Returns once the authorizer knows of it."""
    title = f"{subject['name']}-{verb}"
    rule = {
        "verbs": [verb],
        "apiGroups": [group],
        "resources": resources,
        "resourceNames": [name] if name else [],
    }
    reference = {"apiGroup": RBAC, "kind": "Role", "name": title}
    for body in (
        thing(f"{RBAC}/v1", "Role", title, rules=[rule]),
        thing(f"{RBAC}/v1", "RoleBinding", title, subjects=[subject], roleRef=reference),
    ):
        path = f"/apis/{RBAC}/v1/namespaces/{home}/{body['kind'].lower()}s"
        assert cluster.request("POST", path, body).status == 201
    user = subject["name"] if subject is DEV else f"system:serviceaccount:{home}:{subject['name']}"
    right = {"verb": verb, "group": group, "resource": resources[0], "namespace": home, "name": name}
    review = {"spec": {"user": user, "resourceAttributes": right}}
    path = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
    wait_until(lambda: cluster.request("POST", path, review).body["status"]["allowed"], "the right")


@pytest.fixture(scope="module")
def cluster(new_control_plane, new_gatehouse):
    # With this plugin, pods come with the token volume that they have in production.
    cluster = new_control_plane("--enable-admission-plugins=ServiceAccount")
    chains = [
        chain(
            *steps,
            name=home,
            scope={"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": home}}},
        )
        for home, steps in STEPS.items()
    ]
    new_gatehouse("--workers=1", cluster=cluster).publish(*chains, STOCK, PRESET)
    for home in STEPS:
        body = namespace(home, {UID_RANGE: "1000/10", MCS: "s0:c1,c2"})
        assert cluster.request("POST", "/api/v1/namespaces", body).status == 201
        for account in ("default", "builder"):
            cluster.request(
                "POST", f"/api/v1/namespaces/{home}/serviceaccounts", {"metadata": {"name": account}}
            )
        for verb in ("create", "patch"):
            grant(cluster, home, DEV, verb, "", "pods", "pods/exec", "pods/ephemeralcontainers")
    return cluster


def create(cluster, home, name, manifest, user="dev"):
    body = manifest | {"metadata": manifest["metadata"] | {"name": name, "namespace": home}}
    return cluster.request("POST", f"/api/v1/namespaces/{home}/pods", body, user=user)


def patch(cluster, home, path, body):
    return cluster.request("PATCH", f"/api/v1/namespaces/{home}/pods/{path}", body, user="dev")


def enter(cluster, home, name):
    """There are no nodes, so an exec that is admitted ends in 400."""
    return cluster.request(
        "POST", f"/api/v1/namespaces/{home}/pods/{name}/exec?command=sh&stdout=true", user="dev"
    )


def refusal(reply):
    assert reply.status == 403, reply.body
    return reply.body["message"]


def admitted(reply):
    assert (reply.status in (200, 201), reply.warnings) == (True, []), reply.body.get("message")
    return reply.body


def test_sccs_by_group_and_by_an_accounts_right(cluster):
    plain = admitted(create(cluster, "scc", "plain", secured()))
    assert plain["metadata"]["annotations"] == {"openshift.io/scc": "restricted-v2"}
    assert plain["spec"]["containers"][0]["securityContext"]["runAsUser"] == 1000
    admitted(patch(cluster, "scc", "plain", {"metadata": {"labels": {"a": "b"}}}))

    rootful = annotated(
        secured({"privileged": True}, serviceAccountName="builder"), "openshift.io/scc", "privileged"
    )
    assert "a privileged container is not allowed" in refusal(create(cluster, "scc", "rootful", rootful))
    builder = {"kind": "ServiceAccount", "name": "builder", "namespace": "scc"}
    grant(
        cluster,
        "scc",
        builder,
        "use",
        "security.openshift.io",
        "securitycontextconstraints",
        name="privileged",
    )
    admitted(create(cluster, "scc", "rootful", rootful))


def test_ephemeral_containers(cluster):
    def debug(container):
        return patch(
            cluster, "scc", "debugged/ephemeralcontainers", {"spec": {"ephemeralContainers": [container]}}
        )

    admitted(create(cluster, "scc", "debugged", secured()))
    assert "spec.ephemeralContainers[0].securityContext.privileged" in refusal(debug(DEBUG | PRIVILEGED))
    assert admitted(debug(DEBUG))["spec"]["ephemeralContainers"][0]["securityContext"]["runAsUser"] == 1000


@pytest.mark.parametrize("home, step", [("scc", "SCCExecRestrictions"), ("preset", "DenyEscalatingExec")])
def test_exec(cluster, home, step):
    admitted(create(cluster, home, "open", secured()))
    admitted(create(cluster, home, "closed", secured(hostPID=True), user="admin"))
    assert "does not have a host assigned" in enter(cluster, home, "open").body["message"]
    assert f"[{step}] spec.hostPID" in refusal(enter(cluster, home, "closed"))


def test_a_pod_security_policy_by_a_users_right(cluster):
    assert "may be used by dev" in refusal(create(cluster, "psp", "plain", secured()))
    grant(cluster, "psp", DEV, "use", "policy", "podsecuritypolicies", name="confined")
    plain = admitted(create(cluster, "psp", "plain", secured()))
    assert plain["metadata"]["annotations"]["kubernetes.io/psp"] == "confined"
    assert plain["spec"]["securityContext"]["seccompProfile"] == {"type": "RuntimeDefault"}
    admitted(patch(cluster, "psp", "plain", {"metadata": {"labels": {"a": "b"}}}))
    assert "running as root" in refusal(create(cluster, "psp", "root", secured({"runAsUser": 0})))


def test_a_preset_knows_its_own_items_after_the_apiserver_has_defaulted_them(cluster):
    first = admitted(create(cluster, "preset", "first", secured(automountServiceAccountToken=False)))
    assert [volume["name"] for volume in first["spec"]["volumes"]] == [
        "tls",
        "tmp",
        "logs",
        "token",
        "scratch",
    ]
    copy = admitted(create(cluster, "preset", "copy", {"metadata": {}, "spec": first["spec"]}))
    assert (copy["spec"], copy["metadata"]["annotations"]) == (
        first["spec"],
        first["metadata"]["annotations"],
    )


def test_a_gate_needs_the_right_to_initialize(cluster):
    held = admitted(create(cluster, "gates", "held", secured()))
    assert held["status"]["conditions"][0]["reason"] == "SchedulingGated"
    release = {"spec": {"schedulingGates": None}}
    assert "scan.example.com" in refusal(patch(cluster, "gates", "held", release))
    grant(cluster, "gates", DEV, "initialize", "", "pods")
    admitted(patch(cluster, "gates", "held", release))
