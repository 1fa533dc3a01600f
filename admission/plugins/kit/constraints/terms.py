"""One form for what either kind of policy asks of a pod."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from admission.kube.pod_security.model import Part, Pod
from admission.plugins.kit.constraints.fields import CommonFields, Range
from admission.values import Json

ANY = ("*",)
ALL_PORTS = (Range.model_construct(min=0, max=65535),)


class Ids(NamedTuple):
    """With no ranges, any ID will do."""

    ranges: tuple[Range, ...] = ()
    required: bool = True

    @property
    def default(self) -> int | None:
        return self.ranges[0].min if self.ranges and self.required else None


class Choice(NamedTuple):
    allowed: tuple[str, ...] = ANY
    default: str = ""

    def allows(self, name: Json) -> bool:
        return "*" in self.allowed or name in self.allowed


@dataclass(frozen=True, kw_only=True)
class Terms:
    common: CommonFields
    privileged: bool
    host_namespaces: Mapping[str, bool]
    """Whether each of `hostNetwork`, `hostPID` and `hostIPC` is allowed."""
    host_ports: tuple[Range, ...]
    volumes: Choice
    host_paths: Mapping[str, bool] | None
    """For each allowed prefix, whether it is read-only. Empty for any path; None for no hostPath at all."""
    users: Ids
    non_root: bool
    fs_groups: Ids
    supplemental_groups: Ids
    se_linux: Mapping[str, str] | None
    seccomp: Choice
    groups: Ids = field(default_factory=Ids)
    app_armor: Choice = field(default_factory=Choice)
    proc_mounts: Choice = field(default_factory=Choice)
    runtime_classes: Choice = field(default_factory=Choice)
    csi_drivers: tuple[str, ...] = ()
    own_user_namespace: bool = False
    marks_non_root: bool = False
    """Whether a container with a UID above 0 also gains `runAsNonRoot`."""

    def on_windows(self) -> "Terms":
        """Without the fields that the apiserver refuses in a pod for Windows."""
        unbound = dict.fromkeys(("users", "groups", "fs_groups", "supplemental_groups"), Ids())
        free: dict[str, Json] = unbound | {"se_linux": None, "seccomp": Choice(), "app_armor": Choice()}
        common = CommonFields.model_construct(allowed_flex_volumes=self.common.allowed_flex_volumes)
        return replace(self, common=common, non_root=False, own_user_namespace=False, **free)


def effective(pod: Pod, container: Part, name: str) -> tuple[Part, Json]:
    """A field of a container's `securityContext`, or else of the pod's, with the part that sets it."""
    if container.context.get(name) is None and pod.own.context.get(name) is not None:
        return pod.own, pod.own.context[name]
    return container, container.context.get(name)
