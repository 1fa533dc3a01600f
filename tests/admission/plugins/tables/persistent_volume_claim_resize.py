from tests.admission.plugins.examples import Example
from tests.admission.plugins.world import World, claim, storage_class, updating

CLASSES = World(storage_class("elastic", allowVolumeExpansion=True), storage_class("fixed"))


def row(size, name, refused=False, phase="Bound", new_name=None, **metadata):
    old = claim("1Gi", {"storageClassName": name}, **metadata) | {"status": {"phase": phase}}
    new = claim(size, {"storageClassName": new_name or name}, **metadata) | {"status": {"phase": "Bound"}}
    places = ["spec.resources.requests.storage"] if refused else []
    return Example(new, refused=places, request=updating(old), cluster=CLASSES)


EXAMPLES = {
    "grows": row("2Gi", "elastic"),
    "the same quantity": row("1024Mi", "fixed"),
    "shrinks": row("1G", "fixed"),
    "fixed class": row("2Gi", "fixed", True),
    "missing class": row("2Gi", "gone", True),
    "no class": row("2Gi", "", True),
    "class changes": row("2Gi", "elastic", True, new_name="fixed"),
    "was not bound": row("2Gi", "elastic", True, phase="Pending"),
    "the annotation wins": row(
        "2Gi", "fixed", annotations={"volume.beta.kubernetes.io/storage-class": "elastic"}
    ),
    "create": Example(claim()),
}
