"""Short ways to write pods, policies and rows for the SCC and PodSecurityPolicy tables."""

import json
from pathlib import Path

from admission.values import with_value
from tests.admission.plugins.examples import Example
from tests.admission.plugins.world import APP, World
from tests.support.engine import chain, pod, release_of

STOCK = Path(__file__).with_name("stock.yaml").read_text()
DEV = {"userInfo": {"username": "dev", "groups": ["developers"]}}
OF_POD, OF_APP = "spec.securityContext.", "spec.containers[0].securityContext."


def secured(app=None, own=None, ports=None, mounts=None, **spec):
    """A pod with these security contexts: its container's and its own."""
    fields = {"securityContext": app, "ports": ports, "volumeMounts": mounts}
    container = APP | {key: value for key, value in fields.items() if value}
    return pod(spec={"containers": [container], **({"securityContext": own} if own else {}), **spec})


def mounting(mounts=None, **source):
    return secured(mounts=mounts, volumes=[{"name": "data", **source}])


def annotated(manifest, key, value):
    return with_value(manifest, ("metadata", "annotations", key), value)


def scc(name="only", **fields):
    return {"metadata": {"name": name}, "runAsUser": {"type": "RunAsAny"}, "users": ["dev"], **fields}


def psp(name="only", annotations=None, **spec):
    metadata = {"name": name, "annotations": annotations}
    return {"metadata": metadata, "spec": {"runAsUser": {"rule": "RunAsAny"}, **spec}}


def row(annotation, config, manifest, outcome=None, by="only", request=None, cluster=None):
    """`outcome` is the places refused, or the pod with its defaults. `by` is the policy that is annotated."""
    rest = {"request": DEV | (request or {}), "cluster": cluster or World()}
    if type(outcome) is list:
        return Example(manifest, config, refused=outcome, **rest)
    after = annotated(outcome or manifest, annotation, by) if by else outcome
    return Example(manifest, config, becomes=None if after == manifest else after, **rest)


def before_a_sidecar(step):
    """A release in which a policy adds a container after this step."""
    sidecar = [{"op": "add", "path": "/spec/containers/-", "value": {"name": "proxy", "image": "proxy"}}]
    rule = {
        "name": "add",
        "match": {"resources": {"kinds": ["Pod"]}},
        "mutate": {"patchesJson6902": json.dumps(sidecar)},
    }
    policy = {
        "apiVersion": "kyverno.io/v1",
        "kind": "ClusterPolicy",
        "metadata": {"name": "inject"},
        "spec": {"rules": [rule]},
    }
    return release_of(policy, chain(step, {"policy": "inject"}))


class Granting(World):
    """Allows one user these `resourceAttributes`."""

    def __init__(self, user, *objects, **attributes):
        super().__init__(*objects, grants=[attributes])
        self.user = user

    def answer(self, query, deadline):
        answer = super().answer(query, deadline)
        return answer if f'"user":"{self.user}"' in getattr(query, "spec", f'"user":"{self.user}"') else {}


def session(subresource="exec"):
    """The `request` of an Example whose manifest is OPTIONS."""
    resource = {"group": "", "version": "v1", "resource": "pods"}
    where = {"resource": resource, "subResource": subresource, "name": "web", "namespace": "shop"}
    return {"operation": "CONNECT", **where, **DEV}


OPTIONS = {"apiVersion": "v1", "kind": "PodExecOptions", "container": "app", "command": ["sh"]}


def entering(target, refused=(), config=None, subresource="exec", cluster=None):
    cluster = cluster or World(*filter(None, [target]))
    return Example(OPTIONS, config, list(refused), request=session(subresource), cluster=cluster)
