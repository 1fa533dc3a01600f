"""OpenShift's plugins behind a real kube-apiserver, which has OpenShift's kinds as CRDs.

A CRD cannot stand for two: an Image's name has a colon, and a BuildRequest goes to a custom subresource.
"""

import pytest

from admission.cluster.api import path_of
from admission.kube import kinds
from admission.plugins.kit.constraints.scc import UID_RANGE
from admission.plugins.project_request_limit import ANNOTATION as REQUESTER
from devtools.process import wait_until
from tests.admission.plugins.examples import manifest
from tests.admission.plugins.kit.constraints.rows import scc
from tests.admission.plugins.openshift import build, limit_range
from tests.admission.plugins.tables.build_config_secret_injector import URL, secret
from tests.admission.plugins.tables.cluster_resource_quota import quota
from tests.admission.plugins.tables.image_limit_range import GI, layers
from tests.admission.plugins.tables.ingress_admission import ingress
from tests.admission.plugins.tables.jenkins_bootstrapper import template
from tests.admission.plugins.tables.restrict_subject_bindings import ANN, BOB, ONLY_ANN, binding, restriction
from tests.admission.plugins.tables.restricted_endpoints_admission import INSIDE, OUTSIDE, endpoints
from tests.admission.plugins.world import APP, namespace, sized, thing
from tests.support.crds import install_crd
from tests.support.engine import chain, pod

RBAC = "rbac.authorization.k8s.io"
KINDS = {
    "Build": "build",
    "BuildConfig": "build",
    "DeploymentConfig": "apps",
    "ImageStreamMapping": "image",
    "Template": "template",
}
CLUSTER_KINDS = {
    "ClusterResourceQuota": "quota",
    "Group": "user",
    "ProjectRequest": "project",
    "SecurityContextConstraints": "security",
    "User": "user",
}
USER = "user.openshift.io/v1"
CONFIGS = {
    "ProjectRequestLimit": {
        "limits": [
            {"groups": ["developers"], "selector": {"level": "gold"}},
            {"groups": ["developers"], "maxProjects": 1},
        ]
    },
    "OriginNamespaceLifecycle": {},
    "openshift.io/RestrictSubjectBindings": {},
    "openshift.io/JenkinsBootstrapper": {},
    "openshift.io/BuildConfigSecretInjector": {},
    "BuildByStrategy": {},
    "openshift.io/ImageLimitRange": {"checkPods": False},
    "RunOnceDuration": {"activeDeadlineSecondsOverride": 60},
    "PodNodeConstraints": {},
    "OriginPodNodeEnvironment": {"defaultNodeSelector": "zone=a"},
    "ClusterResourceOverride": {"memoryRequestToLimitPercent": 50},
    "ExternalIPRanger": {},
    "openshift.io/RestrictedEndpointsAdmission": {"restrictedCIDRs": ["10.128.0.0/14"]},
    "openshift.io/ImagePolicy": {
        "executionRules": [
            {
                "name": "hub",
                "matchRegistries": ["docker.io"],
                "onResources": [{"resource": "pods"}, {"resource": "builds"}],
            }
        ]
    },
    "SecurityContextConstraint": {},
    "openshift.io/IngressAdmission": {},
    "openshift.io/ClusterResourceQuota": {},
}
# A wildcard would grant the subresources that the plugins ask about.
DEV_WRITES = (
    *(kinds.guess_plural(kind) for kind in KINDS),
    *("pods", "projectrequests"),
    *("builds/source", "builds/jenkinspipeline", "namespaces", "endpoints", "ingresses", "secrets"),
)
SOURCE, PIPELINE = {"sourceStrategy": {}}, {"jenkinsPipelineStrategy": {}}
EDIT = {"roleRef": {"apiGroup": RBAC, "kind": "ClusterRole", "name": "edit"}}


def plural(kind):
    return kind.lower() if kind == "SecurityContextConstraints" else kinds.guess_plural(kind)


def stored_scc(name, **fields):
    return {"apiVersion": "security.openshift.io/v1", "kind": "SecurityContextConstraints"} | scc(
        name, **fields
    )


def collection(subject):
    home = subject["metadata"].get("namespace", "")
    return path_of(subject["apiVersion"], plural(subject["kind"]), home)


def create(plane, subject, user="admin", query=""):
    return plane.request("POST", collection(subject) + query, subject, user=user)


def stored(plane, subject, user="admin", query=""):
    reply = create(plane, subject, user, query)
    assert reply.status == 201, reply.body
    return reply.body


def refusal(reply):
    return reply.status, reply.body.get("message", "")


@pytest.fixture(scope="module")
def plane(new_control_plane, new_gatehouse):
    plane = new_control_plane()
    for scope, groups in (("Namespaced", KINDS), ("Cluster", CLUSTER_KINDS)):
        for kind, group in groups.items():
            install_crd(plane, f"{group}.openshift.io", kind, plural(kind), scope=scope)
    rule = {"apiGroups": ["*"], "resources": DEV_WRITES, "verbs": ["create", "update", "list"]}
    role = {"roleRef": EDIT["roleRef"] | {"name": "dev"}, "subjects": [{"kind": "User", "name": "dev"}]}
    for subject in (
        *(namespace(name) for name in ("shop", "openshift", "ci", "trial", "denied")),
        namespace("ranged", {UID_RANGE: "1000/10"}),
        *(namespace(name, {"team": "blue"}) for name in ("blue-1", "blue-2")),
        *(thing("v1", "ServiceAccount", "default", {"namespace": home}) for home in ("shop", "ranged")),
        thing(USER, "User", "dev"),
        stored_scc("for-admins", users=[]),
        thing(f"{RBAC}/v1", "ClusterRole", "dev", rules=[rule]),
        thing(f"{RBAC}/v1", "ClusterRoleBinding", "dev", **role),
        limit_range({"type": "openshift.io/Image", "max": {"storage": "1Gi"}}),
        secret("https://*.example.com/*"),
        template(thing("v1", "ServiceAccount", "${NAME}")),
    ):
        stored(plane, subject)
    steps = ({"plugin": name, "config": config} for name, config in CONFIGS.items())
    new_gatehouse(cluster=plane).publish(chain(*steps))
    return plane


def pushed(size):
    return manifest("image.openshift.io/v1", "ImageStreamMapping") | {
        "image": {"dockerImageLayers": layers(size)}
    }


def deployment_config(**spec):
    return manifest("apps.openshift.io/v1", "DeploymentConfig", {"template": {"spec": spec}})


def built_from(image):
    return build({"sourceStrategy": {"from": {"kind": "DockerImage", "name": image}}}, "Build")


VERDICTS = {  # name: (what dev may create, what dev may not, status, part of the message)
    "BuildByStrategy": (build(SOURCE), build({"dockerStrategy": {}}), 403, "create builds/docker"),
    "ImageLimitRange": (pushed(GI), pushed(GI + 1), 403, "1073741825 bytes"),
    "PodNodeConstraints": (deployment_config(), deployment_config(nodeName="n1"), 403, "pods/binding"),
    "ImagePolicy": (built_from("nginx"), built_from("quay.io/a/b"), 422, "matches none of the rules"),
    "RestrictedEndpoints": (endpoints(OUTSIDE), endpoints(INSIDE), 403, "endpoints/restricted"),
}


@pytest.mark.parametrize("good, bad, status, text", VERDICTS.values(), ids=list(VERDICTS))
def test_verdicts(plane, good, bad, status, text):
    stored(plane, good, "dev", "?dryRun=All")
    code, message = refusal(create(plane, bad, "dev"))
    assert (code, text in message) == (status, True), message


def test_a_source_secret_is_injected(plane):
    made = stored(plane, build(SOURCE, source={"git": {"uri": URL}}, name="injected"), "dev")
    assert made["spec"]["source"]["sourceSecret"] == {"name": "login"}


def test_jenkins_is_set_up_only_after_a_real_and_allowed_create(plane):
    stored(plane, build(PIPELINE, namespace="trial"), query="?dryRun=All")
    assert (
        "the right to create services"
        in refusal(create(plane, build(PIPELINE, namespace="denied"), "dev"))[1]
    )
    stored(plane, build(PIPELINE, namespace="ci"))

    def statuses(home):
        paths = (path_of("v1", name, home, "jenkins") for name in ("services", "serviceaccounts"))
        return {plane.request("GET", path).status for path in paths}

    wait_until(lambda: statuses("ci") == {200}, "Jenkins' objects")
    assert statuses("trial") == statuses("denied") == {404}


def test_restrictions_need_their_api_and_then_apply(plane):
    code, message = refusal(create(plane, binding(ANN) | EDIT))
    assert (code, "rolebindingrestrictions of authorization.openshift.io/v1" in message) == (500, True)
    install_crd(plane, "authorization.openshift.io", "RoleBindingRestriction", "rolebindingrestrictions")
    stored(plane, restriction(ONLY_ANN))
    assert "allows the User 'bob'" in refusal(create(plane, binding(BOB) | EDIT))[1]
    stored(plane, binding(ANN) | EDIT, query="?dryRun=All")
    stored(plane, restriction({"userrestriction": {"groups": ["ops"]}}, name="by-group"))
    stored(plane, thing(USER, "Group", "ops", users=["bob"]))
    stored(plane, binding(BOB) | EDIT)


def test_namespaces_are_stamped_and_counted(plane):
    first = stored(plane, namespace("first", {REQUESTER: "another"}), "dev")
    assert first["metadata"]["annotations"] == {REQUESTER: "dev"}
    edit = {"metadata": {"annotations": None}}
    assert "cannot change" in refusal(plane.request("PATCH", "/api/v1/namespaces/first", edit))[1]
    second = namespace("second")
    wait_until(lambda: create(plane, second, "dev", "?dryRun=All").status == 403, "the count to include it")
    request = thing("project.openshift.io/v1", "ProjectRequest", "second")
    assert "has reached the limit" in refusal(create(plane, request, "dev"))[1]
    plane.request("PATCH", f"/apis/{USER}/users/dev", {"metadata": {"labels": {"level": "gold"}}})
    stored(plane, request, "dev")


def test_sccs_are_followed_in_their_crd(plane):
    def attempt():
        return create(plane, pod(namespace="ranged"), "dev", "?dryRun=All")

    assert "no SCC that admits the pod may be used by dev" in refusal(attempt())[1]
    ranged = stored_scc("ranged", runAsUser={"type": "MustRunAsRange"}, priority=None)
    stored(plane, ranged)
    wait_until(lambda: attempt().status == 201, "the new SCC")
    made = stored(plane, pod("kept", "ranged"), "dev")
    assert made["metadata"]["annotations"] == {"openshift.io/scc": "ranged"}
    assert made["spec"]["containers"][0]["securityContext"] == {"runAsUser": 1000, "runAsNonRoot": True}
    root = pod("root", "ranged", {"securityContext": {"runAsUser": 0}})
    assert "under the SCC 'ranged', the ID 0 is not allowed" in refusal(create(plane, root, "dev"))[1]
    plane.request("DELETE", f"{collection(ranged)}/ranged")
    wait_until(lambda: attempt().status == 403, "the SCC to go")


def test_a_cluster_quota_comes_from_its_crd_and_keeps_its_namespaces(plane):
    stored(plane, quota({"secrets": "1"}, {"annotations": {"team": "blue"}, "labels": None}))

    def leave():
        return plane.request("PUT", "/api/v1/namespaces/blue-1?dryRun=All", namespace("blue-1"), user="dev")

    wait_until(lambda: leave().status == 403, "the quota")
    assert "out of the quota 'blue'" in refusal(leave())[1]
    first, second = (thing("v1", "Secret", "a", {"namespace": home}) for home in ("blue-1", "blue-2"))
    stored(plane, first, "dev")
    assert "exceeded quota 'blue': requested secrets=1, used 1" in refusal(create(plane, second, "dev"))[1]


def test_a_namespace_with_openshifts_kinds_gains_no_finalizer(plane):
    stored(plane, deployment_config() | {"metadata": {"name": "first", "namespace": "trial"}})
    assert plane.request("GET", "/api/v1/namespaces/trial").body["spec"]["finalizers"] == ["kubernetes"]


def test_a_pod_meets_every_mutator(plane):
    spec = {"restartPolicy": "Never", "containers": [sized(limits={"memory": "1Gi"})]}
    made = stored(plane, pod(spec=spec))["spec"]
    assert (made["activeDeadlineSeconds"], made["nodeSelector"]) == (60, {"zone": "a"})
    assert made["containers"][0]["resources"]["requests"] == {"memory": "512Mi"}
    debug = {"spec": {"ephemeralContainers": [APP | {"name": "debug", "image": "quay.io/a/b"}]}}
    assert plane.request("PATCH", "/api/v1/namespaces/shop/pods/web/ephemeralcontainers", debug).status == 422


def test_external_ips_and_ingress_hosts(plane):
    service = manifest("v1", "Service", {"ports": [{"port": 80}], "externalIPs": [OUTSIDE]})
    assert "external IPs are not allowed" in refusal(create(plane, service))[1]
    stored(plane, ingress("a.example"), "dev")
    path = f"{collection(ingress())}/web"
    assert "custom-host" in refusal(plane.request("PUT", path, ingress("b.example"), user="dev"))[1]
    assert plane.request("PUT", path, ingress("b.example")).status == 200
