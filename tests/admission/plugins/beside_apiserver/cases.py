"""What the files in tables/ are written with. Each has a list `TABLES`; a new file is found by itself."""

from collections.abc import Callable
from dataclasses import dataclass, field

from admission.kube import kinds


@dataclass
class Call:
    """One request, which both apiservers get."""

    method: str
    subject: dict
    """Gives the URL."""
    body: dict | None = None
    status: int = 200
    subresource: str = ""
    user: tuple[str, str] | None = None
    """A name and a group to impersonate."""
    shows: str = ""
    """Text in the stored object's JSON, as proof that the plugin had something to do."""
    ours: int | None = None
    """Our status, where the plugin's page says that we differ. The objects are then not compared."""
    by: str | None = None
    """The step that refuses, if not the table's plugin; "" for the apiserver itself."""

    @property
    def path(self):
        version, metadata = self.subject["apiVersion"], self.subject["metadata"]
        served = kinds.by_kind(version.rpartition("/")[0], self.subject["kind"])
        parts = ["apis" if served.group else "api", version]
        parts += ["namespaces", metadata["namespace"]] if served.namespaced else []
        name = metadata["name"] if self.method != "POST" or self.subresource else ""
        return "/" + "/".join(filter(None, (*parts, served.resource, name, self.subresource)))


def create(obj, status=201, **rest):
    return Call("POST", obj, obj, status, **rest)


def patch(obj, merge_patch, status=200, **rest):
    return Call("PATCH", obj, merge_patch, status, **rest)


def delete(obj, status=200, **rest):
    return Call("DELETE", obj, None, status, **rest)


def uid_of(kind, name):
    """Stands for the UID of the object that was last created so, which differs between the two sides."""
    return f"<uid of {kind} {name}>"


class Case:
    """Calls to compare, in a namespace of their own for which "shop" stands.

    `given` are objects or calls that are made before Gatehouse starts, so that no cache lags behind
    them. They are not compared.
    """

    def __init__(self, *calls, given=(), annotations=None, namespace=None, exists=True):
        self.calls = calls
        self.given = given
        self.annotations = annotations
        self.namespace = namespace
        self.exists = exists


@dataclass
class Table:
    plugin: str
    cases: dict[str, Case]
    config: dict | None = None
    upstream_config: dict | None = None
    """The plugin's entry in the apiserver's AdmissionConfiguration."""
    upstream_flags: tuple[str, ...] = ()
    given: list = field(default_factory=list)
    """Cluster-scoped objects, which the other tables' cases meet too."""
    alone: bool = False
    """For a plugin that would spoil the others' cases. It costs a restart of one apiserver."""
    backend: Callable | None = None
    """Given this table and a folder, a context manager that runs a server and fills in both configs."""
