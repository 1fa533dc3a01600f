import json
from contextlib import contextmanager

from admission.plugins.outside_webhooks.kubeconfig import read_backend_files
from admission.values import with_value
from tests.admission.plugins.beside_apiserver.cases import Case, Table, create, patch
from tests.admission.plugins.outside_webhooks.hook_server import hook_server
from tests.admission.plugins.world import DEBUG, pod_with
from tests.support.engine import pod

BANNED = {"name": "other", "image": "banned:1"}


def judge(spec):
    images = [container["image"] for container in spec["containers"]]
    if trouble := {"missing:1": 404, "failing:1": 500, "rubbish:1": b"<html>"}.get(images[-1]):
        return trouble
    return {"allowed": "banned:1" not in images or "annotations" in spec, "reason": "it is banned"}


@contextmanager
def backend(table, folder):
    """Both sides get the same config; ours as an import would store it."""
    with hook_server(folder) as server:
        kubeconfig = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [
                {"name": "a", "cluster": {"server": server.url(judge), "certificate-authority": "ca.crt"}}
            ],
            "contexts": [{"name": "a", "context": {"cluster": "a"}}],
            "current-context": "a",
        }
        (file := folder / "kubeconfig").write_text(json.dumps(kubeconfig))
        table.upstream_config = {"imagePolicy": {"kubeConfigFile": str(file), "retryBackoff": 1}}
        table.config = read_backend_files(table.upstream_config, folder)
        yield


def running(image, **metadata):
    return pod(
        spec={"containers": [{"name": "app", "image": image, "imagePullPolicy": "Always"}]}, **metadata
    )


def debugging(container, status):
    change = {"spec": {"ephemeralContainers": [container]}}
    return Case(create(pod()), patch(pod(), change, status, subresource="ephemeralcontainers"))


TABLES = [
    Table(
        "ImagePolicyWebhook",
        {
            "allowed": Case(create(pod())),
            "denied": Case(create(running("banned:1"), 403)),
            "an init container": Case(create(pod_with(initContainers=[BANNED]), 403)),
            "an update": Case(
                create(with_value(running("fine:1"), ("spec", "automountServiceAccountToken"), False)),
                patch(pod(), {"spec": running("banned:1")["spec"]}, 403),
            ),
            "an ephemeral container": debugging(BANNED, 403),
            "an allowed ephemeral container": debugging(DEBUG | {"imagePullPolicy": "Always"}, 200),
            "its annotation is sent": Case(
                create(running("banned:1", annotations={"a.image-policy.k8s.io/ticket": "7"}))
            ),
            "another is not": Case(create(running("banned:1", annotations={"ticket": "7"}), 403)),
            **{
                f"a backend that is {how}": Case(create(running(f"{how}:1"), 403))
                for how in ("missing", "failing", "rubbish")
            },
        },
        backend=backend,
    )
]
