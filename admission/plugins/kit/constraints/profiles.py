"""Seccomp and AppArmor profiles, which policies write as names and pods as fields."""

from admission.kube.pod_security.model import Part, Pod
from admission.values import Json, JsonObject, dig

_TYPES = {"runtime/default": "RuntimeDefault", "unconfined": "Unconfined"}
_NAMES = {kind: name for name, kind in _TYPES.items()}
_LOCAL = "localhost/"
_APP_ARMOR_ANNOTATION = "container.apparmor.security.beta.kubernetes.io/"


def checked_name(name: str) -> str:
    """Raises ValueError."""
    name = "runtime/default" if name == "docker/default" else name
    if name not in _TYPES and not (name.startswith(_LOCAL) and name != _LOCAL):
        raise ValueError(f"{name[:80]!r} is not a profile; use runtime/default, unconfined or localhost/NAME")
    return name


def checked_name_or_any(name: str) -> str:
    return name if name == "*" else checked_name(name)


def as_field(name: str) -> JsonObject:
    if name in _TYPES:
        return {"type": _TYPES[name]}
    return {"type": "Localhost", "localhostProfile": name.removeprefix(_LOCAL)}


def name_of(profile: Json) -> str:
    """Empty if there is none."""
    kind = str(dig(profile, "type") or "")
    return f"{_LOCAL}{dig(profile, 'localhostProfile')}" if kind == "Localhost" else _NAMES.get(kind, kind)


def app_armor_of(pod: Pod, container: Part) -> str:
    """The old annotation still beats the pod's field, unlike seccomp's."""
    annotated = dig(
        pod.manifest, "metadata", "annotations", f"{_APP_ARMOR_ANNOTATION}{container.body.get('name')}"
    )
    own, inherited = (name_of(part.context.get("appArmorProfile")) for part in (container, pod.own))
    return own or str(annotated or inherited)
