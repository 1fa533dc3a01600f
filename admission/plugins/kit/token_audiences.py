"""The audiences for which a pod's volumes need service account tokens."""

from collections.abc import Iterator

from admission.cluster.door import Door
from admission.cluster.queries import Get, Read
from admission.plugins.kit.pods import maps_at
from admission.plugins.kit.references import projections
from admission.plugins.kit.storage import STORAGE_API
from admission.values import Json, JsonObject, dig

AUDIENCE_READS = (
    Read("v1", "persistentvolumeclaims"),
    Read("v1", "persistentvolumes"),
    Read(STORAGE_API, "csidrivers"),
)

_MIGRATED_TO = {
    "awsElasticBlockStore": "ebs.csi.aws.com",
    "azureDisk": "disk.csi.azure.com",
    "azureFile": "file.csi.azure.com",
    "cinder": "cinder.csi.openstack.org",
    "gcePersistentDisk": "pd.csi.storage.gke.io",
    "portworxVolume": "pxd.portworx.com",
    "vsphereVolume": "csi.vsphere.vmware.com",
}


def needed_audiences(pod: JsonObject, door: Door) -> Iterator[str]:
    """Lazily, and first those that take no lookup. The apiserver's own audience is ""."""
    for _, source in projections(pod):
        if source.get("serviceAccountToken") is not None:
            yield dig(source, "serviceAccountToken", "audience") or ""
    for _, volume in maps_at(pod, "spec", "volumes"):
        if name := _driver(_source(pod, volume, door)):
            driver = door.ask(Get(STORAGE_API, "csidrivers", "", name))
            yield from (token.get("audience") or "" for _, token in maps_at(driver, "spec", "tokenRequests"))


def _source(pod: JsonObject, volume: JsonObject, door: Door) -> Json:
    """The volume itself or, behind a claim, the spec of its PersistentVolume."""
    name = dig(volume, "persistentVolumeClaim", "claimName")
    if volume.get("ephemeral"):
        name = f"{dig(pod, 'metadata', 'name')}-{volume.get('name')}"
    if not name:
        return volume
    claim = door.ask(Get("v1", "persistentvolumeclaims", dig(pod, "metadata", "namespace"), name))
    bound = dig(claim, "spec", "volumeName")
    return dig(door.ask(Get("v1", "persistentvolumes", "", bound)), "spec") if bound else None


def _driver(source: Json) -> Json:
    migrated = (driver for kind, driver in _MIGRATED_TO.items() if dig(source, kind))
    return dig(source, "csi", "driver") or next(migrated, None)
