"""Which volumes a policy lets a pod have."""

from collections.abc import Iterator, Mapping
from pathlib import PurePosixPath

from admission.kube.pod_security.model import Pod, items
from admission.plugins.kit.constraints.terms import Terms
from admission.rule import Violation
from admission.values import Json, JsonObject, dig, dig_list, format_path

_CA_BUNDLES = ("kube-root-ca.crt", "openshift-service-ca.crt")


def check_volumes(pod: Pod, terms: Terms) -> Iterator[Violation]:
    drivers = {
        "flexVolume": tuple(one.driver for one in terms.common.allowed_flex_volumes),
        "csi": terms.csi_drivers,
    }
    for index, volume in items(pod.spec, "volumes"):
        sources = {kind: source for kind, source in volume.items() if kind != "name" and source is not None}
        for kind, source in (sources or {"emptyDir": {}}).items():
            place = f"spec.volumes[{index}].{kind}"
            if kind == "hostPath" and terms.host_paths is not None:
                yield from _host_path(pod, volume, terms.host_paths, place)
            elif kind == "hostPath" or not _allows(kind, source, terms):
                yield Violation(f"{kind} volumes are not allowed", place, "use another type of volume")
            elif (allowed := drivers.get(kind)) and (driver := dig(source, "driver")) not in allowed:
                fix = f"use {' or '.join(allowed)}"
                yield Violation(f"the driver {driver!r} is not allowed", f"{place}.driver", fix)


def _allows(kind: str, source: Json, terms: Terms) -> bool:
    if terms.volumes.allows(kind):
        return True
    # The apiserver gives every pod this volume. It was a Secret when most policies were written.
    return kind == "projected" and terms.volumes.allows("secret") and _is_account_token(source)


def _is_account_token(projected: Json) -> bool:
    sources = dig_list(projected, "sources")
    return any(dig(one, "serviceAccountToken") for one in sources) and all(map(_is_standard, sources))


def _is_standard(projection: Json) -> bool:
    match projection:
        case {"serviceAccountToken": token, **others} if not others:
            return not dig(token, "audience")
        case {"configMap": {"name": name}, **others} if not others:
            return name in _CA_BUNDLES
        case {"downwardAPI": {"items": [item]}, **others} if not others:
            return bool(dig(item, "fieldRef", "fieldPath") == "metadata.namespace")
    return False


def _host_path(pod: Pod, volume: JsonObject, prefixes: Mapping[str, bool], place: str) -> Iterator[Violation]:
    if not prefixes:
        return
    path = PurePosixPath(str(dig(volume, "hostPath", "path")))
    read_only = [flag for prefix, flag in prefixes.items() if path.is_relative_to(prefix)]
    if not read_only or ".." in path.parts:
        fix = f"use a path below {' or '.join(prefixes)}"
        yield Violation(f"the host path {str(path)!r} is not allowed", f"{place}.path", fix)
    elif all(read_only):
        for container in pod.containers:
            for index, mount in items(container.body, "volumeMounts"):
                if mount.get("name") == volume.get("name") and not mount.get("readOnly"):
                    at = format_path((*container.path, "volumeMounts", index, "readOnly"))
                    yield Violation(f"the host path {str(path)!r} must be read-only", at, "set it to true")
