from admission.documents.schema import parse
from admission.plugins.pod_preset import PREFIX, PresetSpec
from tests.admission.plugins.examples import Example
from tests.admission.plugins.kit.constraints.rows import annotated
from tests.admission.plugins.world import APP, DEBUG, MIRROR, World, pod_with, updating
from tests.support.engine import pod

A, B = {"name": "A", "value": "1"}, {"name": "B", "value": "2"}
MOUNT, VOLUME = {"name": "tls", "mountPath": "/tls"}, {"name": "tls", "secret": {"secretName": "tls"}}
INSIDE = {"env": [A], "envFrom": [{"configMapRef": {"name": "settings"}}], "volumeMounts": [MOUNT]}
FULL = INSIDE | {"volumes": [VOLUME]}
FIELD = {"name": "POD", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}


def preset(name, spec, namespace="shop"):
    return {"metadata": {"name": name, "namespace": namespace, "resourceVersion": "7"}, "spec": spec}


def marked(manifest, **specs):
    for name, spec in specs.items():
        manifest = annotated(manifest, f"{PREFIX}podpreset-{name}", parse(PresetSpec, spec).digest)
    return manifest


def row(before, after=None, request=None, **specs):
    config = {"presets": [preset(name, spec) for name, spec in specs.items()]}
    return Example(before, config, becomes=after and marked(after, **specs), request=request or {})


def having(**lists):
    return pod_with(containers=[APP | lists])


def shared(name, becomes=None):
    selector = {"matchLabels": {"kubernetes.io/metadata.name": name}}
    config = {"sharedPresets": [{"name": "a", "namespaceSelector": selector, "spec": {"env": [A]}}]}
    return Example(pod(), config, becomes=becomes, cluster=World())


DEFAULTED = pod_with(
    containers=[
        APP
        | {
            "env": [
                {"name": "POD", "valueFrom": {"fieldRef": {"apiVersion": "v1", "fieldPath": "metadata.name"}}}
            ]
        }
    ],
    volumes=[{"name": "tls", "secret": {"secretName": "tls", "defaultMode": 420}}],
)
PULLING = pod_with(volumes=[{"name": "data", "image": {"reference": "data:1", "pullPolicy": "IfNotPresent"}}])
CONFLICTS = {
    "variable": row(having(env=[A | {"value": "other"}]), a=FULL),
    "volume": row(pod_with(volumes=[{"name": "tls", "emptyDir": {}}]), a=FULL),
    "mount name": row(having(volumeMounts=[MOUNT | {"mountPath": "/x"}]), a=FULL),
    "mount path": row(having(volumeMounts=[MOUNT | {"name": "x"}]), a=FULL),
    "init container": row(pod_with(initContainers=[DEBUG | {"env": [{"name": "A"}]}]), a=FULL),
    "between presets": row(pod(), a=FULL, b={"env": [A | {"value": "other"}]}),
}
EXAMPLES = {
    "everything": row(
        pod_with(initContainers=[DEBUG]),
        pod_with(containers=[APP | INSIDE], initContainers=[DEBUG | INSIDE], volumes=[VOLUME]),
        a=FULL,
    ),
    "after its own, in name order": row(
        having(env=[FIELD]), having(env=[FIELD, A, B]), b={"env": [B, A]}, a={"env": [A]}
    ),
    "identical but for API defaults": row(
        DEFAULTED, DEFAULTED, a={"env": [FIELD], "volumes": [VOLUME], "envFrom": None}
    ),
    "selected": row(
        pod(labels={"x": "y"}),
        pod(labels={"x": "y"}, spec={"volumes": [VOLUME]}),
        a={"selector": {"matchLabels": {"x": "y"}}, "volumes": [VOLUME]},
    ),
    "not selected": row(pod(), a=FULL | {"selector": {"matchLabels": {"x": "y"}}}),
    "another namespace": row(pod(namespace="other"), a=FULL),
    "shared": shared("shop", marked(having(env=[A]), a={"env": [A]})),
    "shared elsewhere": shared("other"),
    "excluded": row(pod(annotations={f"{PREFIX}exclude": "true"}), a=FULL),
    "mirror pod": row(pod(annotations=MIRROR), a=FULL),
    "update": row(pod(), request=updating(pod()), a=FULL),
    **{f"conflict: {name}": example for name, example in CONFLICTS.items()},
    "an image volume's default policy": row(
        PULLING, PULLING, a={"volumes": [{"name": "data", "image": {"reference": "data:1"}}]}
    ),
    "only true excludes": row(
        annotated(pod(), f"{PREFIX}exclude", "yes"),
        annotated(having(env=[A]), f"{PREFIX}exclude", "yes"),
        a={"env": [A]},
    ),
    "envFrom gains no duplicate": row(
        having(envFrom=INSIDE["envFrom"]), having(envFrom=INSIDE["envFrom"]), a={"envFrom": INSIDE["envFrom"]}
    ),
    "by an expression": row(
        pod(),
        having(env=[A]),
        a={"selector": {"matchExpressions": [{"key": "x", "operator": "DoesNotExist"}]}, "env": [A]},
    ),
}
