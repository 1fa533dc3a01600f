"""Names that compile, but that no request can have. A rule with one would silently never act.

They are looked for on saving and not on compiling, since a stored release must still load.
"""

import difflib
import re
from collections.abc import Iterable, Iterator

from admission.base.errors import Invalid, PolicyError
from admission.base.wildcard import has_wildcard
from admission.documents.document import Document
from admission.kube.kinds import BUILT_IN
from admission.policies.kind_patterns import parse_kind
from admission.values import Json, Path, dig, dig_list, dig_map

_NAMESPACE_PATTERN = re.compile(r"[a-z0-9*?]([-a-z0-9*?]{0,61}[a-z0-9*?])?")
_MATCHING = {"match", "exclude", "matchConstraints", "matchResources", "scope", "applyTo"}
_KINDS = {one.kind for one in BUILT_IN}
_RESOURCES = {one.resource for one in BUILT_IN}
_GROUPS = {"*", *(one.group for one in BUILT_IN)}
_VERY_ALIKE = 0.88


def namespace_slip(name: str) -> PolicyError | None:
    """`name` may be a pattern."""
    if _NAMESPACE_PATTERN.fullmatch(name):
        return None
    fix = "use at most 63 lower-case letters, digits and dashes"
    if len(re.findall(r"[^\s,;]+", name)) > 1:
        fix = "give each namespace by itself"
    elif _NAMESPACE_PATTERN.fullmatch(name.lower()):
        fix = f"did you mean {name.lower()!r}?"
    return PolicyError(f"no namespace can be named {name[:80]!r}", fix=fix)


def require_real_namespaces(documents: Iterable[Document]) -> None:
    """In the modes by namespace of chains and policies. Raises Invalid."""
    errors = [
        document.locate(slip.below(*path, "namespaceModes", name))
        for document in documents
        for path, holder in _holders_of_modes(document)
        for name in dig_map(holder, "namespaceModes")
        if (slip := namespace_slip(str(name)))
    ]
    if errors:
        raise Invalid(errors)


def likely_slips(document: Document, *, custom_kinds: bool = False) -> list[PolicyError]:
    """Warnings about what it matches. With `custom_kinds`, also of kinds that a CRD may well define."""
    found = _in_matching(document.body.get("spec"), ("spec",), custom_kinds)
    return [document.locate(slip) for slip in found]


def _holders_of_modes(document: Document) -> Iterator[tuple[Path, Json]]:
    if document.kind == "PolicySettings":
        yield ("spec",), dig(document.body, "spec")
    elif document.kind == "Chain":
        yield from ((("spec", "steps", n), s) for n, s in enumerate(dig_list(document.body, "spec", "steps")))


def _in_matching(value: Json, path: Path, custom_kinds: bool) -> Iterator[PolicyError]:
    if type(value) is list:
        for index, item in enumerate(value):
            yield from _in_matching(item, (*path, index), custom_kinds)
    if type(value) is not dict:
        return
    for key, child in value.items():
        yield from _in_matching(child, (*path, key), custom_kinds)
    if not _MATCHING.intersection(path):
        return
    groups = dig_list(value, "apiGroups") or dig_list(value, "groups") or ["*"]
    is_built_in = all(type(group) is str and group in _GROUPS for group in groups)
    for key in ("namespaces", "excludedNamespaces", *(("kinds", "resources") if is_built_in else ())):
        for index, name in enumerate(dig_list(value, key)):
            if type(name) is str and name and (slip := _slip(key, name, custom_kinds)):
                yield slip.below(*path, key, index)


def _slip(key: str, name: str, custom_kinds: bool) -> PolicyError | None:
    if key == "resources":
        return _unknown("resource", name.partition("/")[0], _RESOURCES, custom_kinds)
    if key != "kinds":
        return namespace_slip(name)
    try:
        target = parse_kind(name)
    except ValueError:
        return None  # compiling says so
    return _unknown("kind", target.kind, _KINDS, custom_kinds) if target.group in _GROUPS else None


def _unknown(what: str, name: str, known: set[str], custom_kinds: bool) -> PolicyError | None:
    if name in known or has_wildcard(name):
        return None
    cause, folded = f"Kubernetes has no {what} {name[:80]!r}", name[:80].lower()
    by_folded = {one.lower(): one for one in sorted(known)}
    near = [one for one in by_folded if sorted(one.rstrip("s")) == sorted(folded.rstrip("s"))]
    if near := near or difflib.get_close_matches(folded, by_folded, 1, _VERY_ALIKE):
        return PolicyError(cause, fix=f"did you mean {by_folded[near[0]]!r}?")
    fix = "check the spelling or, if it is a custom resource, give its API group"
    return PolicyError(cause, fix=fix) if custom_kinds else None
