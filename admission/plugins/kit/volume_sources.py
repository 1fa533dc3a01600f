"""The kinds of volume that a pod can have."""

from admission.base.errors import suggest

_SOURCES = """
awsElasticBlockStore azureDisk azureFile cephfs cinder configMap csi downwardAPI emptyDir ephemeral fc
flexVolume flocker gcePersistentDisk gitRepo glusterfs hostPath image iscsi nfs persistentVolumeClaim
photonPersistentDisk portworxVolume projected quobyte rbd scaleIO secret storageos vsphereVolume
"""
_BY_FOLDED = {name.lower(): name for name in _SOURCES.split()} | {"vsphere": "vsphereVolume"}


def source_name(written: str) -> str:
    """A pod's field for a type as policies spell it, such as `cephfs` for `cephFS`. Raises ValueError."""
    if found := _BY_FOLDED.get(written.lower()):
        return found
    raise ValueError(f"there is no volume type {written[:80]!r}; {suggest(written, _SOURCES.split())}")
