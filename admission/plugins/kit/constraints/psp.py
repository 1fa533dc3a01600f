"""A PodSecurityPolicy: its fields and its terms."""

from functools import cached_property
from typing import Literal, Self

from pydantic import Field, model_validator

from admission.documents.schema import Spec
from admission.plugins.kit.constraints.fields import CommonFields, Range, SELinuxOptions, VolumeType
from admission.plugins.kit.constraints.profiles import checked_name, checked_name_or_any
from admission.plugins.kit.constraints.terms import ANY, Choice, Ids, Terms
from admission.plugins.kit.originals import AS_WRITTEN, Named

_SECCOMP = "seccomp.security.alpha.kubernetes.io/"
_APP_ARMOR = "apparmor.security.beta.kubernetes.io/"


class IdRule(Spec):
    rule: str
    ranges: tuple[Range, ...] = Field((), description="`MustRunAs` defaults to the first one's `min`.")

    @model_validator(mode="after")
    def _has_ranges(self) -> Self:
        if self._is_ranged and not self.ranges:
            raise ValueError(f"the rule {self.rule} needs ranges; add one")
        return self

    @property
    def _is_ranged(self) -> bool:
        return self.rule in ("MustRunAs", "MayRunAs")

    @property
    def ids(self) -> Ids:
        return Ids(self.ranges, required=self.rule == "MustRunAs") if self._is_ranged else Ids()


class UserRule(IdRule):
    rule: Literal["MustRunAs", "MustRunAsNonRoot", "RunAsAny"] = Field(description="The rule.")


class GroupRule(IdRule):
    rule: Literal["MustRunAs", "MayRunAs", "RunAsAny"] = Field(description="`MayRunAs` sets no default.")


class SELinuxRule(Spec):
    rule: Literal["MustRunAs", "RunAsAny"] = Field(description="The rule.")
    se_linux_options: SELinuxOptions | None = Field(None, description="For `MustRunAs`.")

    @model_validator(mode="after")
    def _has_options(self) -> Self:
        if self.rule == "MustRunAs" and not self.options:
            raise ValueError("the rule MustRunAs needs seLinuxOptions; add them, or use RunAsAny")
        return self

    @property
    def options(self) -> dict[str, str] | None:
        given = self.se_linux_options
        return given.model_dump(exclude_defaults=True) if given and self.rule == "MustRunAs" else None


class HostPath(Spec):
    path_prefix: str = Field(min_length=1, description="Matches whole segments.")
    read_only: bool = Field(False, description="Binds every mount, unless a writable prefix matches too.")


class CSIDriver(Spec):
    name: str = Field(description="The driver's name.")


class RuntimeClasses(Spec):
    allowed_runtime_class_names: tuple[str, ...] = Field(
        (), description="`*` for all. An unset class passes."
    )
    default_runtime_class_name: str = Field("", description="Fills an unset class.")


class PolicySpec(CommonFields):
    privileged: bool = Field(False, description="Allows privileged containers.")
    host_network: bool = Field(False, description="Allows `hostNetwork`.")
    host_pid: bool = Field(False, alias="hostPID", description="Allows `hostPID`.")
    host_ipc: bool = Field(False, alias="hostIPC", description="Allows `hostIPC`.")
    host_ports: tuple[Range, ...] = Field((), description="The host ports allowed.")
    volumes: tuple[VolumeType, ...] = Field((), description="The types of volume allowed, or `*`.")
    allowed_host_paths: tuple[HostPath, ...] = Field((), description="Empty for any path.")
    allowed_csi_drivers: tuple[CSIDriver, ...] = Field(
        (), alias="allowedCSIDrivers", description="For inline volumes. Empty for any driver."
    )
    allowed_proc_mount_types: tuple[Literal["Default", "Unmasked"], ...] = Field(
        (), description="Empty means `Default`."
    )
    run_as_user: UserRule = Field(description="The containers' UIDs.")
    run_as_group: GroupRule | None = Field(None, description="The containers' GIDs. Unset for any.")
    fs_group: GroupRule | None = Field(None, description="The volumes' group. Unset for any.")
    supplemental_groups: GroupRule | None = Field(None, description="The pod's other groups. Unset for any.")
    se_linux: SELinuxRule | None = Field(None, description="The SELinux label. Unset for any.")
    runtime_class: RuntimeClasses | None = Field(None, description="Unset for any.")


class Metadata(Named):
    annotations: dict[str, str] = Field(
        default_factory=dict,
        description=f"`defaultProfileName` and `allowedProfileNames`, under `{_SECCOMP}` and `{_APP_ARMOR}`.",
    )

    @model_validator(mode="after")
    def _names_profiles(self) -> Self:
        for prefix in (_SECCOMP, _APP_ARMOR):
            choice = self.profiles(prefix)
            if choice.default and not choice.allows(choice.default):
                raise ValueError(f"the default profile is not allowed; add it to {prefix}allowedProfileNames")
        return self

    def profiles(self, prefix: str) -> Choice:
        """With no list, seccomp must be unset but AppArmor is free. Only seccomp knows `*`."""
        check, unlisted = (checked_name_or_any, ()) if prefix == _SECCOMP else (checked_name, ANY)
        listed = self.annotations.get(f"{prefix}allowedProfileNames", "").split(",")
        default = self.annotations.get(f"{prefix}defaultProfileName", "")
        allowed = tuple(map(check, filter(None, map(str.strip, listed))))
        return Choice(allowed or unlisted, default and checked_name(default))


class Policy(Spec):
    api_version: Literal["policy/v1beta1", "extensions/v1beta1"] | None = Field(None, description=AS_WRITTEN)
    kind: Literal["PodSecurityPolicy"] | None = Field(None, description=AS_WRITTEN)
    metadata: Metadata = Field(description=AS_WRITTEN)
    spec: PolicySpec = Field(description=AS_WRITTEN)

    @cached_property
    def _terms(self) -> Terms:
        spec, runtime = self.spec, self.spec.runtime_class
        volumes = Choice(spec.volumes)
        writable = {one.path_prefix for one in spec.allowed_host_paths if not one.read_only}
        host_paths = {one.path_prefix: one.path_prefix not in writable for one in spec.allowed_host_paths}
        return Terms(
            common=spec,
            privileged=spec.privileged,
            host_namespaces={
                "hostNetwork": spec.host_network,
                "hostPID": spec.host_pid,
                "hostIPC": spec.host_ipc,
            },
            host_ports=spec.host_ports,
            volumes=volumes,
            host_paths=host_paths if volumes.allows("hostPath") else None,
            csi_drivers=tuple(one.name for one in spec.allowed_csi_drivers),
            users=spec.run_as_user.ids,
            non_root=spec.run_as_user.rule == "MustRunAsNonRoot",
            groups=_ids(spec.run_as_group),
            fs_groups=_ids(spec.fs_group),
            supplemental_groups=_ids(spec.supplemental_groups),
            se_linux=spec.se_linux.options if spec.se_linux else None,
            seccomp=self.metadata.profiles(_SECCOMP),
            app_armor=self.metadata.profiles(_APP_ARMOR),
            proc_mounts=Choice(spec.allowed_proc_mount_types or ("Default",)),
            runtime_classes=Choice(runtime.allowed_runtime_class_names, runtime.default_runtime_class_name)
            if runtime
            else Choice(),
        )

    def terms(self) -> Terms:
        return self._terms


def _ids(rule: IdRule | None) -> Ids:
    return rule.ids if rule else Ids()
