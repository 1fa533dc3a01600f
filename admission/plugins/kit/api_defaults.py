"""Comparing volumes, mounts and variables as the apiserver will store them."""

from admission.kube.quantity import try_quantity
from admission.values import Json, JsonObject

_DEFAULTS: JsonObject = {
    "apiVersion": "v1",
    "cachingMode": "ReadWrite",
    "defaultMode": 0o644,
    "divisor": "0",
    "expirationSeconds": 3600,
    "iscsiInterface": "default",
    "keyring": "/etc/ceph/keyring",
    "kind": "Shared",
    "metadata": {},
    "pool": "rbd",
    "storageMode": "ThinProvisioned",
    "volumeMode": "Filesystem",
}
_DEFAULTS_BY_SOURCE: dict[str, JsonObject] = {
    "azureDisk": {"fsType": "ext4"},
    "rbd": {"user": "admin"},
    "scaleIO": {"fsType": "xfs"},
}
_QUANTITIES = ("divisor", "sizeLimit", "storage")


def essence(value: Json, key: str = "") -> Json:
    """The value less its empty fields and API defaults, so that two ways to write one thing are equal."""
    if type(value) is list:
        return [essence(item) for item in value]
    if type(value) is not dict:
        return str(try_quantity(str(value)) or value) if key in _QUANTITIES and value else value
    defaults = _DEFAULTS | _DEFAULTS_BY_SOURCE.get(key, {})
    if key == "image":
        name = str(value.get("reference")).rpartition("/")[2]
        defaults["pullPolicy"] = "IfNotPresent" if ":" in name and not name.endswith(":latest") else "Always"
    fields = {name: essence(field, name) for name, field in value.items()}
    return {
        name: field
        for name, field in fields.items()
        if field is not False and field not in (None, "", [], defaults.get(name))
    }
