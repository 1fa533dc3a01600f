"""The subresources through which an object can be changed, and what each of them can change."""

import re
from dataclasses import dataclass

from admission.kube import kinds
from admission.kube.read_paths import ANY, ITEM, Pattern
from admission.kube.review import Route

LABELS, ANNOTATIONS = ("metadata", "labels"), ("metadata", "annotations")
METADATA = (
    LABELS,
    ANNOTATIONS,
    *(("metadata", key) for key in ("finalizers", "ownerReferences", "generateName")),
)
STATUS = ("status",)
REPLICAS = ("spec", "replicas")

CONTROL_PLANE = re.compile(
    "^system:(apiserver|kube-controller-manager|kube-scheduler|serviceaccount:kube-system:.*)$"
)
"""The users that keep a cluster running. Whoever acts in kube-system is outside the registration anyway."""
NODE_PREFIX = "system:node:"


@dataclass(frozen=True, slots=True)
class Subresource:
    group: str
    resource: str
    """With the group, the object's. `*` is any."""
    name: str
    changes: tuple[Pattern, ...]
    carries: str = ""
    """The kind in its review, where that is not the object itself."""
    routine: bool = False
    """Whether the control plane uses it for its everyday work, which must never wait for a webhook."""

    @property
    def operation(self) -> str:
        return "CREATE" if self.carries == "Binding" else "UPDATE"


_RESIZED = (
    *(
        ("spec", group, ITEM, field)
        for group in ("containers", "initContainers")
        for field in ("resources", "resizePolicy")
    ),
    ("spec", "resources"),
)

# For some kinds the apiserver takes back what a status update does to the metadata. It does so before it
# calls a validating webhook, so comparing the two objects tells, and no list of those kinds is needed.
ANY_STATUS = Subresource("*", "*", "status", (*METADATA, STATUS), routine=True)
RESIZE = Subresource("", "pods", "resize", _RESIZED)
BINDING = Subresource("", "pods", "binding", (LABELS, ANNOTATIONS), "Binding", routine=True)
"""It sets `spec.nodeName` too, but that is how every pod gets its node."""
CUSTOM_SCALE = Subresource("*", "*", "scale", (("spec", ANY),), "Scale")
"""Which field it sets is in the CRD, and not known until a request comes."""

SUBRESOURCES = (
    ANY_STATUS,
    Subresource("", "namespaces", "finalize", (*METADATA, ("spec", "finalizers")), routine=True),
    Subresource(
        "certificates.k8s.io", "certificatesigningrequests", "approval", (*METADATA, STATUS), routine=True
    ),
    RESIZE,
    Subresource("", "pods", "ephemeralcontainers", (("spec", "ephemeralContainers"),)),
    BINDING,
    *(
        Subresource(served.group, served.resource, "scale", (REPLICAS,), "Scale")
        for served in kinds.SERVED
        if "scale" in served.subresources
    ),
    CUSTOM_SCALE,
)
OLD_BINDINGS = "bindings"
"""A resource of its own, which does what `pods/binding` does."""

_BY_PLACE = {(one.group, one.resource, one.name): one for one in SUBRESOURCES}


def subresource_of(route: Route) -> Subresource | None:
    """None if the request changes no object by way of another resource."""
    place = (route.group, route.resource, route.subresource)
    if place == ("", OLD_BINDINGS, ""):
        place = ("", "pods", "binding")
    found = _BY_PLACE.get(place) or _BY_PLACE.get(("*", "*", route.subresource))
    return found if found and found.operation == route.operation else None


def parent_route(route: Route, subresource: Subresource) -> Route:
    """That of an update of the object itself. The kind is empty where only the CRD can tell it."""
    resource = "pods" if subresource is BINDING else route.resource
    kind = route.kind
    if subresource.carries:
        known = kinds.by_resource(route.group, resource)
        kind = known.kind if known else ""
    return route._replace(operation="UPDATE", resource=resource, subresource="", kind=kind)
