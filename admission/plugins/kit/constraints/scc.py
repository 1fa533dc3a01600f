"""A SecurityContextConstraints object: its fields, its rank and its terms."""

import re
from collections.abc import Callable
from functools import cached_property
from typing import Annotated, Literal, Self, TypeVar

from pydantic import AfterValidator, Field, model_validator

from admission.documents.schema import Spec
from admission.plugins.kit.constraints.choosing import Incomplete
from admission.plugins.kit.constraints.fields import CommonFields, Id, Range, SELinuxOptions, VolumeType
from admission.plugins.kit.constraints.profiles import checked_name_or_any
from admission.plugins.kit.constraints.terms import ALL_PORTS, ANY, Choice, Ids, Terms
from admission.plugins.kit.originals import AS_WRITTEN, Named
from admission.plugins.kit.subjects import Subjects
from admission.values import JsonObject

UID_RANGE = "openshift.io/sa.scc.uid-range"
GROUP_RANGES = "openshift.io/sa.scc.supplemental-groups"
MCS = "openshift.io/sa.scc.mcs"

Annotations = Callable[[], JsonObject]
"""Gives the namespace's. Only an SCC that leaves something open calls it."""
Setting = TypeVar("Setting")

_BLOCK = re.compile(r"([0-9]{1,10})([/-])([0-9]{1,10})")
_STRATEGY_POINTS = {
    "RunAsAny": 40_000,
    "MustRunAsNonRoot": 30_000,
    "MustRunAsRange": 20_000,
    "MustRunAs": 10_000,
}
_PLAIN_VOLUMES = frozenset({"secret", "configMap", "emptyDir", "downwardAPI", "projected", "none"})


def parse_block(text: str) -> Range:
    """Raises ValueError."""
    if found := _BLOCK.fullmatch(text.strip()):
        start, other = int(found[1]), int(found[3])
        if (end := start + other - 1 if found[2] == "/" else other) >= start:
            return Range(min=start, max=end)
    raise ValueError(f"{text[:80]!r} is not a block of IDs; write START/SIZE or START-END")


def parse_blocks(text: str) -> tuple[Range, ...]:
    return tuple(map(parse_block, text.split(",")))


class UserStrategy(Spec):
    type: Literal["MustRunAs", "MustRunAsRange", "MustRunAsNonRoot", "RunAsAny"] = Field(
        description="The rule."
    )
    uid: Id | None = Field(None, description="For `MustRunAs`.")
    uid_range_min: Id | None = Field(None, description="For `MustRunAsRange`. Unset: the namespace's range.")
    uid_range_max: Id | None = Field(None, description="Inclusive.")

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        low, high = self.uid_range_min, self.uid_range_max
        if self.type == "MustRunAs" and self.uid is None:
            raise ValueError("the type MustRunAs needs a uid; add one, or use MustRunAsRange")
        if (low is None) != (high is None) or (low or 0) > (high or 0):
            raise ValueError("give both uidRangeMin and uidRangeMax, the lower first, or neither")
        return self

    def ids(self, annotations: Annotations) -> Ids:
        low, high = (
            (self.uid, self.uid) if self.type == "MustRunAs" else (self.uid_range_min, self.uid_range_max)
        )
        if self.type not in ("MustRunAs", "MustRunAsRange"):
            return Ids()
        if low is None or high is None:
            return Ids((_allocated(annotations, parse_block, UID_RANGE),))
        return Ids((Range(min=low, max=high),))


class GroupStrategy(Spec):
    type: Literal["MustRunAs", "RunAsAny"] = Field("RunAsAny", description="The rule.")
    ranges: tuple[Range, ...] = Field((), description="For `MustRunAs`. Empty: the namespace's.")

    def ids(self, annotations: Annotations, first_only: bool = False) -> Ids:
        if self.type == "RunAsAny":
            return Ids()
        if self.ranges:
            return Ids(self.ranges)
        blocks = _allocated(annotations, parse_blocks, GROUP_RANGES, UID_RANGE)
        return Ids((Range(min=blocks[0].min, max=blocks[0].min),) if first_only else blocks)


class SELinuxStrategy(Spec):
    type: Literal["MustRunAs", "RunAsAny"] = Field("RunAsAny", description="The rule.")
    se_linux_options: SELinuxOptions | None = Field(
        None, description="For `MustRunAs`. With no level, the namespace's."
    )

    def options(self, annotations: Annotations) -> dict[str, str] | None:
        if self.type == "RunAsAny":
            return None
        given = self.se_linux_options.model_dump(exclude_defaults=True) if self.se_linux_options else {}
        return given if "level" in given else given | {"level": _allocated(annotations, str, MCS)}


class SCC(CommonFields, Subjects):
    api_version: Literal["security.openshift.io/v1", "v1"] | None = Field(None, description=AS_WRITTEN)
    kind: Literal["SecurityContextConstraints"] | None = Field(None, description=AS_WRITTEN)
    metadata: Named = Field(description=AS_WRITTEN)
    priority: int = Field(0, description="Higher ones are tried first.")
    allow_privileged_container: bool = Field(False, description="Allows privileged containers.")
    allow_host_network: bool = Field(False, description="Allows `hostNetwork`.")
    allow_host_ports: bool = Field(False, description="Allows host ports.")
    allow_host_pid: bool = Field(False, alias="allowHostPID", description="Allows `hostPID`.")
    allow_host_ipc: bool = Field(False, alias="allowHostIPC", description="Allows `hostIPC`.")
    allow_host_dir_volume_plugin: bool = Field(False, description="This alone decides on `hostPath` volumes.")
    volumes: tuple[VolumeType, ...] = Field(ANY, description="Types of volume, `*` or `none`.")
    run_as_user: UserStrategy = Field(description="The containers' UIDs.")
    se_linux_context: SELinuxStrategy = Field(
        default_factory=SELinuxStrategy.model_construct, description="The SELinux label."
    )
    fs_group: GroupStrategy = Field(
        default_factory=GroupStrategy.model_construct, description="The volumes' group."
    )
    supplemental_groups: GroupStrategy = Field(
        default_factory=GroupStrategy.model_construct, description="The pod's other groups."
    )
    seccomp_profiles: tuple[Annotated[str, AfterValidator(checked_name_or_any)], ...] = Field(
        (), description="Those allowed. The first that is not `*` is the default. Empty forbids setting one."
    )
    user_namespace_level: Literal["AllowHostLevel", "RequirePodLevel"] = Field(
        "AllowHostLevel", description="`RequirePodLevel` requires `hostUsers: false`."
    )

    @cached_property
    def score(self) -> int:
        """The more it allows, the higher."""
        # OpenShift stores `*` without allowHostDirVolumePlugin as every type but hostPath, and scores that.
        volumes = 0 if _PLAIN_VOLUMES.issuperset({*self.volumes} - {"hostPath"}) else 100_000
        allowed, dropped = self.allowed_capabilities, self.required_drop_capabilities
        capabilities = (
            5_000
            + 300 * len(self.default_add_capabilities)
            + (4_000 if "*" in allowed or "ALL" in allowed else 10 * len(allowed))
            - (3_000 if "ALL" in dropped else 50 * len(dropped))
        )
        return (
            1_600_000 * self.allow_privileged_container
            + 800_000 * self.allow_host_ports
            + 400_000 * self.allow_host_network
            + (200_000 if self.allow_host_dir_volume_plugin else volumes)
            + _STRATEGY_POINTS[self.run_as_user.type]
            + _STRATEGY_POINTS[self.se_linux_context.type]
            + min(max(capabilities, 0), 9_999)
        )

    def terms(self, annotations: Annotations) -> Terms:
        """Raises Incomplete."""
        profiles = self.seccomp_profiles
        return Terms(
            common=self,
            privileged=self.allow_privileged_container,
            host_namespaces={
                "hostNetwork": self.allow_host_network,
                "hostPID": self.allow_host_pid,
                "hostIPC": self.allow_host_ipc,
            },
            host_ports=ALL_PORTS if self.allow_host_ports else (),
            volumes=Choice(self.volumes),
            host_paths={} if self.allow_host_dir_volume_plugin else None,
            users=self.run_as_user.ids(annotations),
            non_root=self.run_as_user.type == "MustRunAsNonRoot",
            fs_groups=self.fs_group.ids(annotations, first_only=True),
            supplemental_groups=self.supplemental_groups.ids(annotations),
            se_linux=self.se_linux_context.options(annotations),
            seccomp=Choice(profiles, next((name for name in profiles if name != "*"), "")),
            own_user_namespace=self.user_namespace_level == "RequirePodLevel",
            marks_non_root=True,
        )


def _allocated(annotations: Annotations, read: Callable[[str], Setting], *keys: str) -> Setting:
    """From the first of these annotations that the namespace has."""
    found = annotations()
    if not (key := next((key for key in keys if found.get(key)), None)):
        raise Incomplete(f"the namespace needs the annotation {keys[-1]}; add it, or set `namespaceDefaults`")
    try:
        return read(str(found[key]))
    except ValueError as error:
        raise Incomplete(f"the namespace's annotation {key} is wrong: {error}") from None
