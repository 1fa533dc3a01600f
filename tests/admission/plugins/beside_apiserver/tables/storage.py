from tests.admission.plugins.beside_apiserver.cases import Case, Table, create, delete, patch
from tests.admission.plugins.world import claim, storage_class, thing

DEFAULT = {"annotations": {"storageclass.kubernetes.io/is-default-class": "true"}}
BETA_DEFAULT = {"annotations": {"storageclass.beta.kubernetes.io/is-default-class": "true"}}
CLASS = "volume.beta.kubernetes.io/storage-class"
DISK = {"capacity": {"storage": "1Gi"}, "accessModes": ["ReadWriteOnce"], "hostPath": {"path": "/data"}}
ATTRIBUTES = thing(
    "storage.k8s.io/v1", "VolumeAttributesClass", "fast", driverName="a.io", parameters={"a": "b"}
)


def resizing(name, size, status=200, **metadata):
    return Case(
        create(claim(spec={"storageClassName": name}, **metadata)),
        patch(claim(), {"status": {"phase": "Bound"}}, subresource="status"),
        patch(claim(), {"spec": {"resources": {"requests": {"storage": size}}}}, status),
    )


TABLES = [
    Table(
        "DefaultStorageClass",
        {
            "of two defaults": Case(create(claim(), shows='"storageClassName": "a-newer"')),
            "no class": Case(create(claim(spec={"storageClassName": ""}))),
            "annotated class": Case(create(claim(annotations={CLASS: "fixed"}))),
        },
        # The second wins by its age or, if both are made within one second, by its name.
        given=[storage_class("older", DEFAULT), storage_class("a-newer", BETA_DEFAULT)],
    ),
    Table(
        "PersistentVolumeClaimResize",
        {
            "grows": resizing("elastic", "2Gi"),
            "the same quantity": resizing("fixed", "1024Mi"),
            "fixed class": resizing("fixed", "2Gi", 403),
            "missing class": resizing("gone", "2Gi", 403),
            "no class": resizing("", "2Gi", 403),
            "annotated class": resizing(None, "2Gi", annotations={CLASS: "elastic"}),
        },
        given=[storage_class("elastic", allowVolumeExpansion=True), storage_class("fixed")],
    ),
    Table(
        "StorageObjectInUseProtection",
        {
            "claim": Case(
                create(claim(finalizers=["example.com/a"]), shows="pvc-protection"), delete(claim())
            ),
            "volume": Case(create(thing("v1", "PersistentVolume", "disk", spec=DISK), shows="pv-protection")),
            "attributes": Case(create(ATTRIBUTES, shows="vac-protection")),
        },
    ),
]
