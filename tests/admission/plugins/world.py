"""Objects and clusters for the tables."""

import json

from admission.cluster.queries import Access, Get, Seed
from admission.offline.file_cluster import FileCluster
from admission.values import with_value
from tests.admission.plugins.examples import Example, manifest
from tests.support.engine import pod

APP = {"name": "app", "image": "nginx:1.27"}
DEBUG = {"name": "debug", "image": "busybox:1.36"}
MIRROR = {"kubernetes.io/config.mirror": ""}


class World(FileCluster):
    """These objects, and every namespace that is not `gone`. `grants` are the `resourceAttributes` allowed."""

    def __init__(self, *objects, gone=(), grants=()):
        super().__init__(objects)
        self.gone, self.grants = gone, grants

    def answer(self, query, deadline):
        match query:
            case Access(spec):
                return {"allowed": json.loads(spec)["resourceAttributes"] in self.grants}
            case Get("v1", "namespaces", _, name) if name in self.gone:
                return None
            case Seed():
                return "fixed"
        return super().answer(query, deadline)


def thing(api_version, kind, name, metadata=None, **fields):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name, **(metadata or {})}, **fields}


def namespace(name="shop", annotations=None, **fields):
    return thing("v1", "Namespace", name, {"annotations": annotations or {}}, **fields)


def pod_with(**spec):
    return pod(spec=spec)


def sized(requests=None, limits=None, **fields):
    """A container with these resources."""
    resources = {side: given for side, given in (("requests", requests), ("limits", limits)) if given}
    return APP | {"resources": resources, **fields}


def claim(size="1Gi", spec=None, **metadata):
    base = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": size}}}
    return manifest("v1", "PersistentVolumeClaim", base | (spec or {}), **metadata)


def storage_class(name, metadata=None, **fields):
    return thing(
        "storage.k8s.io/v1", "StorageClass", name, metadata, provisioner="example.com/disk", **fields
    )


def updating(old, subresource=""):
    """The `request` of an Example."""
    return {"operation": "UPDATE", "old": old, "subResource": subresource}


def tolerating(spec, after=None, **rest):
    """An Example of a pod with this spec, whose tolerations become `after`."""
    before = pod(spec=spec)
    return Example(before, becomes=after and with_value(before, ("spec", "tolerations"), after), **rest)
