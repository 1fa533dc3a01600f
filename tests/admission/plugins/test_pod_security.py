import pytest
import yaml

from admission.base.errors import LookupFailed
from admission.cluster.queries import Get, ListObjects
from admission.engine.reply import response
from admission.values import with_value
from tests.admission.plugins.examples import Example, manifest, messages
from tests.admission.plugins.tables.pod_security import (
    BAD,
    DEPLOYMENT,
    EXAMPLES,
    TIGHTEN,
    labelled,
    namespace,
    update,
)
from tests.support.engine import Answers, pod
from tests.support.shared import shared

PODS = Answers({ListObjects("v1", "pods", "shop"): [BAD, pod("ok"), pod("api", spec={"hostIPC": True})]})
UNREADABLE = Answers({Get("v1", "namespaces", "", "shop"): LookupFailed("no answer")})
CONTROLLERS = [
    ("v1", "ReplicationController", "spec.template"),
    ("v1", "PodTemplate", "template"),
    *(
        ("apps/v1", kind, "spec.template")
        for kind in ("ReplicaSet", "Deployment", "StatefulSet", "DaemonSet")
    ),
    ("batch/v1", "Job", "spec.template"),
    ("batch/v1", "CronJob", "spec.jobTemplate.spec.template"),
]


def controller(api, kind, path):
    return with_value(manifest(api, kind), tuple(path.split(".")), BAD)


REPLIES = {  # example, a part of each warning, audit keys
    "warn": (Example(BAD, cluster=labelled(warn="baseline")), ["hostPID"], {"enforce-policy"}),
    "audit": (Example(BAD, cluster=labelled(audit="baseline")), [], {"enforce-policy", "audit-violations"}),
    "warn follows enforce": (
        Example(DEPLOYMENT, cluster=labelled(enforce="baseline")),
        ["spec.template.spec.hostPID"],
        set(),
    ),
    "exempt": (EXAMPLES["exempt user"], [], {"exempt"}),
    "existing pods": (
        Example(**TIGHTEN, cluster=PODS),
        ["existing pods", "api (and 1 other pod): Host Namespaces"],
        set(),
    ),
    "no pod list": (Example(**TIGHTEN), ["were not checked"], set()),
    "configured modes": (
        Example(BAD, {"defaults": {"warn": "baseline", "audit": "baseline"}}),
        ["hostPID"],
        {"enforce-policy", "audit-violations"},
    ),
    "a bad warn or audit level is privileged": (
        Example(BAD, cluster=labelled(warn="x", audit="x")),
        [],
        {"enforce-policy", "error"},
    ),
    "a warn label does not follow enforce": (
        Example(DEPLOYMENT, cluster=labelled(enforce="baseline", warn="privileged")),
        [],
        set(),
    ),
    **{
        kind: (
            Example(controller(api, kind, path), cluster=labelled(warn="baseline", audit="baseline")),
            [f"{path}.spec.hostPID"],
            {"audit-violations"},
        )
        for api, kind, path in CONTROLLERS
    },
    "a controller's namespace cannot be read": (Example(DEPLOYMENT, cluster=UNREADABLE), [], {"error"}),
    "another version": (
        Example(
            namespace(enforce="baseline", enforce_version="v1.30"),
            request=update(namespace(enforce="baseline")),
            cluster=PODS,
        ),
        ["existing pods", "api"],
        set(),
    ),
    "loosening": (
        Example(namespace(enforce="baseline"), request=update(namespace(enforce="restricted")), cluster=PODS),
        [],
        set(),
    ),
    "exempt existing pods": (
        Example(**TIGHTEN, config={"exemptions": {"runtimeClasses": ["kata"]}}, cluster=PODS),
        ["existing pods", "api: Host"],
        set(),
    ),
    "an exempt namespace's labels": (
        Example(**TIGHTEN, config={"exemptions": {"namespaces": ["shop"]}}),
        ["have no effect"],
        set(),
    ),
}


@pytest.mark.parametrize("example, warnings, keys", REPLIES.values(), ids=list(REPLIES))
def test_warnings_and_audit(example, warnings, keys):
    reply = response(example.validated("PodSecurity"))
    assert reply["allowed"]
    assert all(part in text for part, text in zip(warnings, reply.get("warnings", []), strict=True))
    assert set(reply.get("auditAnnotations", ())) == keys


REFUSALS = {
    "a pod, with no warning beside": (
        Example(BAD, cluster=labelled(enforce="baseline", warn="restricted")),
        403,
    ),
    "a bad label": (EXAMPLES["bad label"], 422),
    "a pod's namespace cannot be read": (Example(pod(), cluster=UNREADABLE), 500),
}


@pytest.mark.parametrize("example, code", REFUSALS.values(), ids=list(REFUSALS))
def test_status(example, code):
    reply = response(example.validated("PodSecurity"))
    assert (reply["status"]["code"], reply.get("warnings")) == (code, None)


def test_only_so_many_existing_pods_are_checked():
    pods = Answers({ListObjects("v1", "pods", "shop"): [pod()] * 3000 + [BAD]})
    [warning] = response(Example(**TIGHTEN, cluster=pods).validated("PodSecurity"))["warnings"]
    assert "only 3,000 of 3,001 existing pods were checked" in warning


def test_existing_pods_get_one_second():
    class Slow(Answers):
        def answer(self, query, deadline):
            raise LookupFailed(f"no answer in {deadline.seconds:g} s")

    reply = response(Example(**TIGHTEN, cluster=Slow()).validated("PodSecurity"))
    assert reply["allowed"]
    assert reply["warnings"][0].endswith("no answer in 1 s")


def test_wording():
    assert messages(EXAMPLES["ephemeral container"].validated("PodSecurity")) == [
        'spec.ephemeralContainers[0].securityContext.privileged: under PodSecurity "baseline:latest", '
        "the container 'sh' may not be privileged; remove it"
    ]


@pytest.mark.parametrize("level", ["baseline", "restricted"])
@pytest.mark.parametrize("minor", [0, 18, 24, 34])
def test_verdicts_agree_with_the_apiserver(control_plane, level, minor):
    name, modes = f"pod-security-{level}-{minor}", {"enforce": level, "enforce_version": f"v1.{minor}"}
    assert control_plane.request("POST", "/api/v1/namespaces", namespace(name, **modes)).status == 201
    theirs, ours = {}, {}
    for file in shared("conformance", "pod-security", level).glob("*/*.yaml"):
        fixture = yaml.safe_load(file.read_text())
        reply = control_plane.request("POST", f"/api/v1/namespaces/{name}/pods?dryRun=All", fixture)
        # An invalid pod is refused before PodSecurity sees it.
        if reply.status == 201 or "violates PodSecurity" in reply.body["message"]:
            theirs[file] = reply.status == 201
            fixture["metadata"]["namespace"] = "shop"
            ours[file] = Example(fixture, cluster=labelled(**modes)).validated("PodSecurity").allowed
    assert set(theirs.values()) == {True, False}
    assert ours == theirs
