"""The fields of Assign, AssignMetadata, ModifySet and AssignImage."""

import re
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from admission.documents.schema import Spec
from admission.policies.gatekeeper.matching import ApplyTo, MatchSpec

_DOMAIN = re.compile(r"(localhost|\w[-\w]*\.[-\w.]*\w)(:\d+)?", re.ASCII)
_PATH = re.compile(r"[a-z0-9]+(([._/]|__|-+)[a-z0-9]+)*")
_TAG = re.compile(r":\w[-\w.]{0,127}|@[A-Za-z][-+\w.]*:[0-9A-Fa-f]{32,}", re.ASCII)
_IMAGE = re.compile(r"(?:(localhost|[^/.:]*[.:][^/]*)/)?([^:@]*)(.*)", re.DOTALL)


class MutatorApplyTo(ApplyTo):
    operations: tuple[Literal["CREATE", "UPDATE", "*"], ...] = ()


class PathTest(Spec):
    sub_path: str
    condition: Literal["MustExist", "MustNotExist"]


class FromMetadata(Spec):
    field: Literal["name", "namespace"]


class ExternalData(Spec):
    provider: str = Field(min_length=1)
    data_source: Literal["ValueAtLocation", "Username"] = "ValueAtLocation"
    failure_policy: Literal["UseDefault", "Ignore", "Fail"] = "Fail"
    default: str = ""

    @model_validator(mode="after")
    def _has_default(self) -> Self:
        if self.failure_policy == "UseDefault" and not self.default:
            raise ValueError("the failurePolicy UseDefault needs a default; add one")
        return self


class Assigned(Spec):
    value: Any = None
    from_metadata: FromMetadata | None = None
    external_data: ExternalData | None = None

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if sum(one is not None for one in (self.value, self.from_metadata, self.external_data)) != 1:
            raise ValueError("give exactly one of value, fromMetadata and externalData")
        return self


class MetadataParameters(Spec):
    assign: Assigned


class AssignParameters(MetadataParameters):
    path_tests: tuple[PathTest, ...] = ()


class SetValues(Spec):
    from_list: tuple[Any, ...] = ()


class SetParameters(Spec):
    operation: Literal["merge", "prune"] = "merge"
    values: SetValues
    path_tests: tuple[PathTest, ...] = ()


class ImageParameters(Spec):
    assign_domain: str = ""
    assign_path: str = Field("", max_length=1024)
    assign_tag: str = ""
    path_tests: tuple[PathTest, ...] = ()

    @model_validator(mode="after")
    def _stay_in_their_parts(self) -> Self:
        """A part that is read as another in the next round would never settle."""
        if not (self.assign_domain or self.assign_path or self.assign_tag):
            raise ValueError("give at least one of assignDomain, assignPath and assignTag")
        for field, value, form, example in (
            ("assignDomain", self.assign_domain, _DOMAIN, "registry.example:5000"),
            ("assignPath", self.assign_path, _PATH, "team/app"),
            ("assignTag", self.assign_tag, _TAG, ":1.2 or @sha256:..."),
        ):
            if value and not form.fullmatch(value[:1024]):
                raise ValueError(f"{value!r} is not a valid {field}; write it as in {example}")
        if not self.assign_domain and _parts_of(self.assign_path)[0]:
            raise ValueError("assignPath begins with what reads as a domain; give assignDomain too")
        return self

    def assigned_to(self, image: str) -> str:
        domain, path, tag = _parts_of(image)
        domain = self.assign_domain or domain
        return f"{domain}{'/' if domain else ''}{self.assign_path or path}{self.assign_tag or tag}"


class MutatorSpec(Spec):
    location: str
    match: MatchSpec = MatchSpec()


class AssignMetadataSpec(MutatorSpec):
    parameters: MetadataParameters


class AppliedSpec(MutatorSpec):
    apply_to: tuple[MutatorApplyTo, ...] = Field(min_length=1)


class AssignSpec(AppliedSpec):
    parameters: AssignParameters


class ModifySetSpec(AppliedSpec):
    parameters: SetParameters


class AssignImageSpec(AppliedSpec):
    parameters: ImageParameters


def _parts_of(image: str) -> tuple[str, str, str]:
    found = _IMAGE.fullmatch(image)
    assert found  # every part may be empty
    return found[1] or "", found[2], found[3]
