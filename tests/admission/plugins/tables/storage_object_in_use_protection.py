from admission.values import with_value
from tests.admission.plugins.examples import Example
from tests.admission.plugins.world import claim, thing


def row(obj, *finalizers):
    return Example(obj, becomes=with_value(obj, ("metadata", "finalizers"), list(finalizers)))


EXAMPLES = {
    "claim": row(claim(finalizers=["example.com/a"]), "example.com/a", "kubernetes.io/pvc-protection"),
    "volume": row(thing("v1", "PersistentVolume", "a"), "kubernetes.io/pv-protection"),
    "attributes": row(
        thing("storage.k8s.io/v1", "VolumeAttributesClass", "a"), "kubernetes.io/vac-protection"
    ),
    "present": Example(claim(finalizers=["kubernetes.io/pvc-protection"])),
    "update": Example(claim(), request={"operation": "UPDATE"}),
    "delete": Example(claim(), request={"operation": "DELETE"}),
}
