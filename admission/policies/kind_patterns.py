"""Kinds as Kyverno's policies and the Exclusions document write them."""

import re

from admission.base.caching import cache_short
from admission.targets import Target

_VERSION = re.compile(r"v[0-9]+((alpha|beta)[0-9]+)?|\*")


@cache_short(maxsize=1024)
def parse_kind(text: str) -> Target:
    """`[[group/]version/]Kind[/subresource]`, in which `Kind.subresource` is an older spelling."""
    *parts, last = text.split("/")
    match [*parts, *last.split(".")]:
        case [kind] if kind:
            return Target(kind=kind)
        case ["*", subresource] if subresource == subresource.lower():
            return Target(subresource=subresource)
        case [version, kind] if _VERSION.fullmatch(version):
            return Target(version=version, kind=kind)
        case [kind, subresource]:
            return Target(kind=kind, subresource=subresource)
        case [version, kind, subresource] if _VERSION.fullmatch(version) and not _VERSION.fullmatch(kind):
            return Target(version=version, kind=kind, subresource=subresource)
        case [group, version, kind]:
            return Target(group, version, kind=kind)
        case [group, version, kind, subresource]:
            return Target(group, version, kind=kind, subresource=subresource)
    raise ValueError(f"{text!r} is not a kind")
