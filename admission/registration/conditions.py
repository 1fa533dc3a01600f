"""Claims as a CEL match condition, for what a webhook's rules cannot say.

A request is written as one key, OPERATION/GROUP/RESOURCE/SUBRESOURCE/SCOPE/NAMESPACE, and claims as
regular expressions over it. The key holds no version, so both hooks of a phase judge a request alike.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import groupby

import orjson

from admission.registration.changes import Change, any_change
from admission.registration.claims import Claim, Filter
from admission.registration.resource_rules import Cell

_KEY = (
    "request.operation + '/' + request.requestResource.group + '/' + request.requestResource.resource"
    " + '/' + (has(request.subResource) ? request.subResource : '')"
    " + (!has(request.namespace) || request.resource.group == '' && request.resource.resource == 'namespaces'"
    " ? '/Cluster/' : '/Namespaced/') + (has(request.namespace) ? request.namespace : '')"
)
# The one resource that two groups serve. A rule for either gets the requests for both.
_EVENT_GROUPS = ("", "events.k8s.io")

Tests = tuple[str, ...]
"""Expressions that must hold besides the match of the key."""


def condition(claims: Iterable[Claim]) -> str:
    """True for the requests that any of the claims holds."""
    spaces: dict[tuple[Tests, Cell], set[str]] = defaultdict(set)
    for claim, tests in _with_tests(claims):
        for cell in with_aliases(claim.cell):
            spaces[tests, cell].update(claim.namespaces or "*")
    operations: dict[tuple[Tests, str, Cell], set[str]] = defaultdict(set)
    for (tests, cell), patterns in spaces.items():
        operations[tests, _any_of(patterns), cell._replace(operation="")].add(cell.operation)
    routes: dict[tuple[Tests, str], list[str]] = defaultdict(list)
    for (tests, namespaces, cell), listed in sorted(operations.items()):
        names = (cell.group, cell.resource, cell.subresource, cell.scope)
        routes[tests, namespaces].append("/".join((_any_of(listed), *map(_regex, names))))
    clauses = (
        " && ".join((_matches(f"^({'|'.join(listed)})/{namespaces}$"), *tests))
        for (tests, namespaces), listed in routes.items()
    )
    return f"[{_KEY}].exists(key, {' || '.join(clauses)})"


def with_aliases(cell: Cell) -> Iterator[Cell]:
    yield cell
    if cell.group in _EVENT_GROUPS and cell.resource in ("events", "*"):
        yield from (cell._replace(group=group, resource="events") for group in _EVENT_GROUPS)


def _with_tests(claims: Iterable[Claim]) -> Iterator[tuple[Claim, Tests]]:
    """Claims that differ only in the change that they wait for share one test."""
    changes: dict[Claim, list[Change | None]] = defaultdict(list)
    for claim in claims:
        changes[claim._replace(cell=claim.cell._replace(version="*"), change=None)].append(claim.change)
    for claim, listed in changes.items():
        tests = tuple(map(_filter, claim.filters))
        yield claim, tests if None in listed else (*tests, any_change(filter(None, listed)))


def _filter(entries: Filter) -> str:
    (_, default), *overrides = entries
    expression = str(default).lower()
    for wanted, run in groupby(overrides, key=lambda entry: entry[1]):
        matches = _matches(f"/{_any_of(pattern for pattern, _ in run)}$")
        expression = f"({matches} || {expression})" if wanted else f"(!{matches} && {expression})"
    return expression


def _matches(regex: str) -> str:
    return f"key.matches({orjson.dumps(regex).decode()})"


def _any_of(patterns: Iterable[str]) -> str:
    return f"({'|'.join(sorted(map(_regex, patterns)))})"


def _regex(pattern: str) -> str:
    """A character that no name can hold becomes one that no key holds, so nothing needs escaping."""
    plain = re.sub(r"[^-a-zA-Z0-9.*?]", "_", pattern)
    return plain.replace(".", "[.]").replace("?", "[^/]").replace("*", "[^/]*")
