from admission.values import with_value
from tests.admission.plugins.examples import Example, manifest
from tests.support.engine import Answers, pod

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
PROBING = pod(spec={"containers": [{"name": "app", "livenessProbe": {"httpGet": {"host": "db"}}}]})


def with_init(image):
    return with_value(BAD, ("spec", "initContainers"), [{"name": "init", "image": image}])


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
    "exemptions are exact": Example(BAD, exempt(namespaces=["sho*"], runtimeClasses=["Kata"]), PLACES),
    "a new init image": Example(with_init("b"), BASELINE, PLACES, request=update(with_init("a"))),
    **{
        name: Example(BAD, BASELINE, request=update(pod(spec={"containers": []}), subResource=name))
        for name in ("status", "binding", "eviction")
    },
    "the configured version": Example(
        PROBING, {"defaults": {"enforce": "baseline", "enforce-version": "v1.33"}}
    ),
    "the labelled version": Example(PROBING, BASELINE, cluster=labelled(enforce_version="v1.33")),
    **{
        f"the version {version} is latest": Example(
            PROBING,
            BASELINE,
            ["spec.containers[0].livenessProbe.httpGet.host"],
            cluster=labelled(enforce_version=version),
        )
        for version in ("1.33", "v1.999")
    },
    "bad version label": Example(
        namespace(enforce_version="1.33"),
        None,
        ["metadata.labels[pod-security.kubernetes.io/enforce-version]"],
    ),
    "another bad label": Example(
        namespace(warn="y"),
        None,
        ["metadata.labels[pod-security.kubernetes.io/warn]"],
        request=update(namespace(warn="x")),
    ),
}

TIGHTEN = {"manifest": namespace(enforce="baseline"), "request": update(namespace())}
