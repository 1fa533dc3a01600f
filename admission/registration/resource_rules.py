"""Targets, in the terms of a webhook's rules: resources for kinds, and `*` only for a whole name."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Set
from dataclasses import replace
from itertools import product
from typing import NamedTuple

from admission.base.wildcard import has_wildcard, wildcard_match
from admission.cluster.discovery import Discovery
from admission.kube import kinds
from admission.kube.review import Route
from admission.targets import Target
from admission.values import JsonObject

_WHOLE = re.compile(r"\*|[-a-z0-9.]*")


class Cell(NamedTuple):
    """One line of a rule. The subresource `*` stands for the object itself too."""

    operation: str
    group: str
    version: str
    resource: str
    subresource: str = ""
    scope: str = "*"

    def meet(self, other: "Cell") -> "Cell | None":
        """What both match. A request is converted between versions, so ours stands where they differ."""
        other = other._replace(version=self.version) if self.version != "*" else other
        pairs = list(zip(self, other, strict=True))
        if any("*" not in pair and pair[0] != pair[1] for pair in pairs):
            return None
        return Cell(*(theirs if ours == "*" else ours for ours, theirs in pairs))

    def covers(self, cells: Set["Cell"]) -> set["Cell"]:
        """Those of the cells that match all that this one does."""
        return {
            wider for parts in product(*({part, "*"} for part in self)) if (wider := Cell(*parts)) in cells
        }


def cells_of(target: Target, discovery: Discovery) -> set[Cell]:
    names = (target.group, target.version, target.resource, target.subresource)
    if target.kind == "*" and all(map(_WHOLE.fullmatch, names)):
        places = [names]
    elif is_served(target, discovery):
        places = list(_served(target, discovery))
    else:
        places = list(_expected(target))
    return {
        Cell(operation, *place, target.scope)
        for operation, place in product(target.operations, places)
        if place[1] and place[2]
    }


def is_served(target: Target, discovery: Discovery) -> bool:
    """Whether the cluster has the target's kind, in any version."""
    return any(
        wildcard_match(target.kind, served.kind)
        and wildcard_match(target.group, served.group)
        and wildcard_match(target.resource, served.resource)
        for served in discovery.resources
    )


def as_rules(cells: Set[Cell]) -> list[JsonObject]:
    """Sorted, and with no overlap inside a rule, which the apiserver would refuse."""
    operations: dict[Cell, list[str]] = defaultdict(list)
    for cell in sorted(cells):
        if cell.covers(cells) == {cell}:
            operations[cell._replace(operation="")].append(cell.operation)
    resources: dict[tuple[str, str, str, tuple[str, ...]], list[str]] = defaultdict(list)
    for cell, listed in sorted(operations.items()):
        name = f"{cell.resource}/{cell.subresource}".removesuffix("/")
        resources[cell.group, cell.version, cell.scope, tuple(listed)].append(name)
    return [
        {
            "apiGroups": [group],
            "apiVersions": [version],
            "operations": list(listed),
            "resources": names,
            "scope": scope,
        }
        for (group, version, scope, listed), names in resources.items()
    ]


def from_rules(rules: Iterable[JsonObject]) -> set[Cell]:
    return {
        Cell(operation, group, version, *name.partition("/")[::2])._replace(scope=rule["scope"])
        for rule in rules
        for operation, group, version, name in product(
            rule["operations"], rule["apiGroups"], rule["apiVersions"], rule["resources"]
        )
    }


def _served(target: Target, discovery: Discovery) -> Iterator[tuple[str, str, str, str]]:
    target = replace(target, operations=frozenset({""}))
    for served in discovery.resources:
        for subresource, kind in {"": served.kind, **served.subresources}.items():
            place = (served.group, served.version, served.resource, subresource)
            if target.accepts_resource(Route("", *place, kind, served.namespaced, "")):
                # A version that is named is asked for, so that the apiserver converts to it.
                version = served.version if has_wildcard(target.version) else target.version
                yield served.group, "*" if target.version == "*" else version, served.resource, subresource


def _expected(target: Target) -> Iterator[tuple[str, str, str, str]]:
    """A kind's usual plural is registered ahead of its CRD, so that its first objects are checked too."""
    if not has_wildcard(target.kind):
        known = kinds.by_kind(target.group, target.kind)
        resource = known.resource if known else kinds.guess_plural(target.kind)
        names = (target.group, target.version, resource, target.subresource)
        if all(map(_WHOLE.fullmatch, names)):
            yield names
