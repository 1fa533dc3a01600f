import json
from dataclasses import replace

from admission.base.errors import LookupFailed
from tests.admission.plugins.examples import Example, manifest
from tests.admission.plugins.openshift import WithImages, limit_range
from tests.admission.plugins.world import APP, DEBUG, pod_with, updating
from tests.support.engine import pod

NAME, GI = "openshift.io/ImageLimitRange", 2**30
LIMITS = limit_range(
    {"type": "openshift.io/Image", "max": {"storage": "2Gi"}},
    {"type": "openshift.io/Image", "max": {"storage": "1Gi"}},
    {"type": "PersistentVolumeClaim", "max": {"storage": "1"}},
)


def layers(*sizes, key="name"):
    return [{key: f"sha256:{size}", "size": size} for size in sizes]


def oci(*sizes):
    return {"schemaVersion": 2, "config": {"size": 2}, "layers": layers(*sizes, key="digest")}


def schema_1(*sizes):
    history = [{"v1Compatibility": json.dumps({"Size": size})} for size in sizes]
    return json.dumps({"schemaVersion": 1, "fsLayers": [{"blobSum": s} for s in sizes], "history": history})


IMAGES = {
    "docker.io/nginx:1.27": {"manifest": oci(GI - 2)},
    "docker.io/busybox:1.36": {"manifest": oci(GI - 1)},
    "docker.io/down:latest": LookupFailed("the registry does not answer"),
}
CLUSTER = WithImages(IMAGES, LIMITS)


def push(refused=False, cluster=CLUSTER, **image):
    mapping = manifest("image.openshift.io/v1", "ImageStreamMapping") | {"image": image}
    return Example(mapping, refused=["image"] * refused, cluster=cluster)


def running(image):
    return pod_with(containers=[APP | {"image": image}])


TOO_LARGE = push(True, dockerImageLayers=layers(GI, 1))
EXAMPLES = {
    "equal": push(dockerImageLayers=layers(GI)),
    "a byte more": TOO_LARGE,
    "a repeated layer counts once": push(dockerImageLayers=layers(GI, GI)),
    "the config counts": push(True, dockerImageManifest=json.dumps(oci(GI - 2)), dockerImageConfig="{ }"),
    "schema 2": push(dockerImageManifest=json.dumps(oci(GI - 2))),
    "schema 1": push(dockerImageManifest=schema_1(GI, GI)),
    "schema 1, larger": push(True, dockerImageManifest=schema_1(GI, 1)),
    "only a stated size": push(True, dockerImageMetadata={"Size": GI + 1}),
    "no limit": push(cluster=WithImages({}), dockerImageLayers=layers(GI, 1)),
    "limits on image streams": push(
        cluster=WithImages(
            {}, limit_range({"type": "openshift.io/ImageStream", "max": {"openshift.io/images": "0"}})
        ),
        dockerImageLayers=layers(1),
    ),
    "schema 1 has no config": push(
        dockerImageManifest=schema_1(GI), dockerImageLayers=layers(GI), dockerImageConfig="{}"
    ),
    "an update": replace(TOO_LARGE, refused=[], request=updating(push().manifest)),
    "a subresource": replace(TOO_LARGE, refused=[], request={"subResource": "status"}),
    "an old image in a new container": Example(
        pod_with(containers=[DEBUG], initContainers=[DEBUG | {"name": "second"}]),
        refused=["spec.initContainers[0].image"],
        request=updating(pod_with(containers=[DEBUG])),
        cluster=CLUSTER,
    ),
    "a pod": Example(pod(), cluster=CLUSTER),
    **{
        group: Example(pod_with(**{group: [DEBUG]}), None, [f"spec.{group}[0].image"], cluster=CLUSTER)
        for group in ("containers", "initContainers")
    },
    "an ephemeral container": Example(
        pod_with(ephemeralContainers=[DEBUG]),
        refused=["spec.ephemeralContainers[0].image"],
        request=updating(pod(), "ephemeralcontainers"),
        cluster=CLUSTER,
    ),
    "an image that it had": Example(running("down"), request=updating(running("down")), cluster=CLUSTER),
    "not in its registry": Example(running("gone"), None, ["spec.containers[0].image"], cluster=CLUSTER),
    "too large, beside one whose registry fails": Example(
        pod_with(containers=[APP | {"image": "down"}, DEBUG]),
        None,
        ["spec.containers[1].image"],
        cluster=CLUSTER,
    ),
    "no limit, so no registry is asked": Example(running("down"), cluster=WithImages(IMAGES)),
    "pods left out": Example(running("down"), {"checkPods": False}, cluster=CLUSTER),
}
