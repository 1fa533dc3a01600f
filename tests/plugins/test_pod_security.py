import pytest
import yaml

from admission.cluster.queries import ListObjects
from admission.reply import response
from tests.plugins.examples import Example, manifest, messages
from tests.support.engine import Answers, pod
from tests.support.shared import shared

BASELINE = {"defaults": {"enforce": "baseline"}}
BAD = pod(spec={"hostPID": True, "runtimeClassName": "kata"})
PLACES = ["spec.hostPID"]
DEBUGGED = pod(
    spec={"ephemeralContainers": [{"name": "sh", "image": "sh", "securityContext": {"privileged": True}}]}
)
DEPLOYMENT = manifest("apps/v1", "Deployment", {"template": BAD})


def labels(**modes):
    return {f"pod-security.kubernetes.io/{mode.replace('_', '-')}": value for mode, value in modes.items()}


def labelled(**modes):
    return Answers(namespaces={"shop": labels(**modes)})


def namespace(name="shop", **modes):
    return {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels(**modes)}}


def update(old, **request):
    return {"operation": "UPDATE", "old": old, **request}


def exempt(**exemptions):
    return BASELINE | {"exemptions": exemptions}


HEADER = {"apiVersion": "pod-security.admission.config.k8s.io/v1", "kind": "PodSecurityConfiguration"}
EXAMPLES = {
    "privileged by default": Example(BAD),
    "good pod": Example(pod(), BASELINE),
    "the apiserver's file": Example(BAD, HEADER | BASELINE, PLACES),
    "label tightens": Example(BAD, None, PLACES, cluster=labelled(enforce="baseline")),
    "label loosens": Example(BAD, BASELINE, cluster=labelled(enforce="privileged")),
    "bad level is restricted": Example(
        pod(),
        None,
        ["spec.containers[0].securityContext.runAsNonRoot"],
        cluster=labelled(enforce="x", enforce_version="v1.0"),
    ),
    "exempt namespace": Example(BAD, exempt(namespaces=["shop"])),
    "exempt user": Example(BAD, exempt(usernames=["ci"]), request={"userInfo": {"username": "ci"}}),
    "exempt runtime": Example(BAD, exempt(runtimeClasses=["kata"])),
    "same images": Example(BAD, BASELINE, request=update(BAD)),
    "new image": Example(BAD, BASELINE, PLACES, request=update(pod(spec={"containers": [{"image": "a"}]}))),
    "ephemeral container": Example(
        DEBUGGED,
        BASELINE,
        ["spec.ephemeralContainers[0].securityContext.privileged"],
        request=update(pod(), subResource="ephemeralcontainers"),
    ),
    "controller": Example(DEPLOYMENT, BASELINE),
    "bad label": Example(namespace(warn="x"), None, ["metadata.labels[pod-security.kubernetes.io/warn]"]),
    "old bad label": Example(namespace(warn="x"), request=update(namespace(warn="x"))),
}

TIGHTEN = {"manifest": namespace(enforce="baseline"), "request": update(namespace())}
PODS = Answers({ListObjects("v1", "pods", "shop"): [BAD, pod("ok"), pod("api", spec={"hostIPC": True})]})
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
}


@pytest.mark.parametrize("example, warnings, keys", REPLIES.values(), ids=list(REPLIES))
def test_warnings_and_audit(example, warnings, keys):
    reply = response(example.validated("PodSecurity"))
    assert reply["allowed"]
    assert all(part in text for part, text in zip(warnings, reply.get("warnings", []), strict=True))
    assert set(reply.get("auditAnnotations", ())) == keys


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
