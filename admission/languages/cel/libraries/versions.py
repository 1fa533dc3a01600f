"""Kubernetes' semantic version library."""

import re
from dataclasses import dataclass
from functools import partial
from typing import Any

from admission.base.errors import EvaluationError
from admission.base.semver import try_version
from admission.languages.cel.libraries.ordering import declare_ordering
from admission.languages.cel.library import Library, succeeds
from admission.languages.cel.objects import MAX_INT, Opaque

library = Library()

_LEADING_ZEROS = re.compile(r"^0+(?=[0-9])")


@dataclass(frozen=True, slots=True)
class Version(Opaque):
    """`rank` is major, minor, patch, whether it is a release, and the pre-release labels."""

    rank: tuple[Any, ...]

    type_name = "kubernetes.Semver"


def _normalized(text: str) -> str:
    parts = [_LEADING_ZEROS.sub("", part) for part in text.removeprefix("v").split(".", 2)]
    if len(parts) < 3 and ("+" in parts[-1] or "-" in parts[-1]):
        raise EvaluationError("short version cannot contain PreRelease/Build meta data")
    return ".".join([*parts, "0", "0"][:3])


@library.function("semver", str, returns=Version, pure=True)
@library.function("semver", str, bool, returns=Version, pure=True)
def semver(text: str, normalize: bool = False) -> Version:
    text = _normalized(text) if normalize else text
    if text.count(".") < 2:
        raise EvaluationError("No Major.Minor.Patch elements found" if text else "Version string empty")
    if (rank := try_version(text)) is None or max(rank[:3]) > MAX_INT:
        raise EvaluationError(f'"{text[:100]}" is not a semantic version')
    return Version(rank)


declare_ordering(library, Version)
library.function("isSemver", str, returns=bool)(partial(succeeds, semver))
library.function("isSemver", str, bool, returns=bool)(partial(succeeds, semver))
library.method("major", Version, returns=int)(lambda version: version.rank[0])
library.method("minor", Version, returns=int)(lambda version: version.rank[1])
library.method("patch", Version, returns=int)(lambda version: version.rank[2])
