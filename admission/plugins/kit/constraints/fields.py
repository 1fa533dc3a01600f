"""The fields that an SCC and a PodSecurityPolicy write alike."""

from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from admission.documents.schema import Spec
from admission.plugins.kit.volume_sources import source_name

Id = Annotated[int, Field(ge=0)]
VolumeType = Annotated[str, AfterValidator(lambda name: name if name in ("*", "none") else source_name(name))]


def _sysctl_pattern(text: str) -> str:
    if not text or "*" in text[:-1]:
        raise ValueError(f"{text[:80]!r} is not a sysctl; give a name, or a prefix that ends in *")
    return text


SysctlPattern = Annotated[str, AfterValidator(_sysctl_pattern)]


class Range(Spec):
    min: Id = Field(0, description="The lowest value.")
    max: Id = Field(0, description="The highest value.")

    @model_validator(mode="after")
    def _is_ordered(self) -> Self:
        if self.min > self.max:
            raise ValueError(f"min {self.min} is above max {self.max}")
        return self

    def __str__(self) -> str:
        return str(self.min) if self.min == self.max else f"{self.min}-{self.max}"


class SELinuxOptions(Spec):
    user: str = Field("", description="As in a pod.")
    role: str = Field("", description="As in a pod.")
    type: str = Field("", description="As in a pod.")
    level: str = Field("", description="As in a pod. The order of categories does not matter.")


class FlexDriver(Spec):
    driver: str = Field(description="The driver's name.")


class CommonFields(Spec):
    default_add_capabilities: tuple[str, ...] = Field((), description="Added unless a container drops them.")
    required_drop_capabilities: tuple[str, ...] = Field((), description="Always dropped.")
    allowed_capabilities: tuple[str, ...] = Field((), description="Others that may be added; `*` for all.")
    read_only_root_filesystem: bool = Field(False, description="If true, it is set and required.")
    allow_privilege_escalation: bool = Field(True, description="If false, that is set and required.")
    default_allow_privilege_escalation: bool | None = Field(
        None, description="Fills an unset value, except in a privileged container."
    )
    allowed_flex_volumes: tuple[FlexDriver, ...] = Field((), description="Empty for any driver.")
    forbidden_sysctls: tuple[SysctlPattern, ...] = Field(
        (), description="Refused even if safe; `*` ends a prefix."
    )
    allowed_unsafe_sysctls: tuple[SysctlPattern, ...] = Field((), description="Allowed beside the safe ones.")

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.default_allow_privilege_escalation and not self.allow_privilege_escalation:
            raise ValueError("privilege escalation is the default but is not allowed; change one of the two")
        for name in self.required_drop_capabilities:
            if name in (*self.default_add_capabilities, *self.allowed_capabilities):
                raise ValueError(f"the capability {name} is both dropped and added or allowed; keep one")
        return self
