from dataclasses import replace

from admission.base.errors import LookupFailed
from admission.plugins.image_policy import IGNORE_RULES, RESOLVE_NAMES
from admission.values import with_value
from tests.admission.plugins.examples import Example, manifest
from tests.admission.plugins.openshift import WithImages, build
from tests.admission.plugins.world import APP, DEBUG, namespace, pod_with, thing, updating
from tests.support.engine import pod

NAME, DIGEST = "openshift.io/ImagePolicy", "sha256:" + "a" * 64
GOOD, GONE, DOWN = (f"quay.io/team/{name}:1" for name in ("app", "gone", "down"))
PINNED = f"{GOOD}@{DIGEST}"
DATA = {
    "resolvedImage": f"quay.io/team/app@{DIGEST}",
    "manifest": {"annotations": {"banned": "yes"}},
    "configData": {"config": {"Labels": {"vendor": "acme"}}},
}
IMAGES = {GOOD: DATA, DATA["resolvedImage"]: DATA, DOWN: LookupFailed("the registry does not answer")}
IMAGE_OBJECT = thing("image.openshift.io/v1", "Image", DIGEST, {"labels": {"tier": "gold"}})
FIRST = "spec.containers[0].image"
QUAY, HUB = ({"matchRegistries": [host]} for host in ("quay.io", "docker.io"))
REJECT, SKIP = {"reject": True}, {"skipOnResolutionFailure": True}
BANNED = {"matchImageAnnotations": [{"key": "banned", "value": "yes"}]}
GOLD = {"matchImageLabels": [{"matchLabels": {"tier": "gold"}}]}
REWRITE = {"resolveImages": "AttemptRewrite"}


def running(image, **metadata):
    return pod(spec={"containers": [APP | {"image": image}]}, **metadata)


def workload(image, kind="Deployment", api_version="apps/v1", **metadata):
    return manifest(api_version, kind, {"template": {"spec": running(image)["spec"]}}, **metadata)


def built_from(kind, name):
    return build({"sourceStrategy": {"from": {"kind": kind, "name": name}}}, "Build")


def on(resource, group=""):
    return {"onResources": [{"group": group, "resource": resource}]}


def row(subject, *rules, refused=None, becomes=None, ignored="", request=None, **config):
    subject, becomes = (running(one) if type(one) is str else one for one in (subject, becomes))
    config["executionRules"] = [{"name": f"r{index}", **rule} for index, rule in enumerate(rules)]
    cluster = WithImages(IMAGES, IMAGE_OBJECT, namespace(annotations={IGNORE_RULES: ignored}))
    return Example(subject, config, [refused] if refused else [], becomes, request or {}, cluster)


def pods_are(policy):
    return {
        "resolutionRules": [{"targetResource": {"resource": "pods"}, "localNames": True, "policy": policy}]
    }


OWNED = {"ownerReferences": [{"controller": True}]}
JOB = {"kind": "Job", "api_version": "batch/v1"}
FROM = "spec.strategy.sourceStrategy.from.name"
EXAMPLES = {
    "no rules": row(DOWN, apiVersion="v1", kind="ImagePolicyConfig"),
    "allowed, with no lookup": row(DOWN, HUB, QUAY),
    "no rule allows": row(GOOD, HUB, refused=FIRST),
    "a reject rule wins": row(GOOD, QUAY, QUAY | REJECT, refused=FIRST),
    "only reject rules": row(GOOD, HUB | REJECT),
    "inverted": row(GOOD, HUB | REJECT | {"invertMatch": True}, refused=FIRST),
    "conditions are ANDed": row(GOOD, HUB | BANNED | REJECT),
    **{
        name: row(name, HUB | REJECT, refused=FIRST)
        for name in ("nginx", "index.docker.io/library/nginx", "Docker.io:443/team/app")
    },
    "no image reference": row("not an image", QUAY | REJECT, refused=FIRST),
    "integrated": row("docker-registry.default.svc:5000/a/b", {"matchIntegratedRegistry": True}),
    "not integrated": row(GOOD, {"matchIntegratedRegistry": True}, refused=FIRST),
    "an annotation": row(GOOD, BANNED | REJECT, refused=FIRST),
    "a Docker label that is set": row(GOOD, {"matchDockerImageLabels": [{"key": "vendor", "set": True}]}),
    "another value": row(GOOD, {"matchDockerImageLabels": [{"key": "vendor", "value": "x"}]}, refused=FIRST),
    "an Image's labels": row(GOOD, GOLD),
    "a listed image": row(DOWN, GOLD, images=[{"image": f"{DOWN}@{DIGEST}", "labels": {"tier": "gold"}}]),
    "the list replaces Images": row(GOOD, GOLD, images=[{"image": "x@sha256:" + "b" * 64}], refused=FIRST),
    "unresolved is no match": row(GONE, BANNED | REJECT),
    "which an inverted rule matches": row(GONE, BANNED | REJECT | {"invertMatch": True}, refused=FIRST),
    "a port makes another registry": row("quay.io:5000/team/app", QUAY, refused=FIRST),
    "nothing is resolved": row(GOOD, QUAY | REJECT | SKIP, resolveImages="DoNotAttempt"),
    "skipped when unresolved": row(DOWN, QUAY | REJECT | SKIP),
    "not when resolved": row(GOOD, QUAY | REJECT | SKIP, refused=FIRST),
    "a skipped rule allows nothing": row(GONE, QUAY | SKIP, refused=FIRST),
    "ignored by the namespace": row(GOOD, REJECT, ignored="x,r0"),
    "names are not trimmed": row(GOOD, REJECT, ignored="x, r0", refused=FIRST),
    "not to be ignored": row(GOOD, REJECT | {"ignoreNamespaceOverride": True}, ignored="r0", refused=FIRST),
    "an ignored rule allows nothing": row(GOOD, QUAY, ignored="r0", refused=FIRST),
    "an init container": row(
        pod_with(containers=[], initContainers=[DEBUG]), QUAY, refused="spec.initContainers[0].image"
    ),
    "an ephemeral container": row(
        pod_with(ephemeralContainers=[DEBUG]),
        QUAY,
        refused="spec.ephemeralContainers[0].image",
        request=updating(pod(), "ephemeralcontainers"),
    ),
    "a controller's pod": row(running(GOOD, **OWNED), HUB, refused=FIRST),
    "an unchanged image": row(GOOD, HUB, request=updating(running(GOOD)), **REWRITE),
    "a changed one": row(GOOD, HUB, request=updating(pod()), refused=FIRST),
    "resolve-names changes": row(
        running(GOOD, annotations={RESOLVE_NAMES: "*"}), HUB, request=updating(running(GOOD)), refused=FIRST
    ),
    "a subresource": row(GOOD, HUB, request=updating(pod(), "status")),
    "each image is reported": replace(
        row(pod_with(containers=[APP, DEBUG]), QUAY), refused=[FIRST, "spec.containers[1].image"]
    ),
    "pods by default": row(workload(GOOD), HUB),
    "a named resource": row(
        workload(GOOD), HUB | on("deployments", "apps"), refused=f"spec.template.{FIRST}"
    ),
    "a build": row(built_from("DockerImage", GOOD), HUB | on("builds"), refused=FROM),
    "from a stream": row(
        built_from("ImageStreamTag", "a:1"), on("builds") | {"matchIntegratedRegistry": True}
    ),
    "required": row(GOOD, resolveImages="Required"),
    "required, and missing": row(GONE, resolveImages="Required", refused=FIRST),
    "pinned": row(GOOD, resolveImages="RequiredRewrite", becomes=PINNED),
    "pinned from the list": row(
        "nginx:1",
        images=[{"image": f"library/nginx:1@{DIGEST}"}],
        becomes=f"docker.io/nginx:1@{DIGEST}",
        **REWRITE,
    ),
    "an old image stays": row(GOOD, {"reject": True}, request=updating(running(GOOD))),
    "but is judged in another container": row(
        with_value(running(GOOD), ("spec", "containers", 0, "name"), "other"),
        {"reject": True},
        request=updating(running(GOOD)),
        refused=FIRST,
    ),
    "an attempt that fails": row(DOWN, **REWRITE),
    "a new Job is pinned": row(workload(GOOD, **JOB), becomes=workload(PINNED, **JOB), **REWRITE),
    "an updated one is not": row(workload(GOOD, **JOB), request=updating(workload(GONE, **JOB)), **REWRITE),
    "a new Build is pinned": row(
        built_from("DockerImage", GOOD), becomes=built_from("DockerImage", PINNED), **REWRITE
    ),
    "but no updated one": row(
        built_from("DockerImage", GOOD), request=updating(built_from("DockerImage", GONE)), **REWRITE
    ),
    "nor a controller's ReplicaSet": row(workload(GOOD, "ReplicaSet", **OWNED), **REWRITE),
    "a resource's own policy": row(GOOD, becomes=PINNED, **pods_are("AttemptRewrite")),
    "which can also keep the tag": row(GOOD, **REWRITE, **pods_are("DoNotAttempt")),
    "a resource that no rule names": row(workload(GOOD), **REWRITE, **pods_are(None)),
}
