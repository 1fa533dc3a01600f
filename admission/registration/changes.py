"""Match conditions that keep the apiserver from sending a subresource's writes that no rule would look at.

They may pass more than `subresources.updates.Write.miss` does, and never less.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import orjson

from admission.engine.subresources.fields import Field
from admission.engine.subresources.table import ANNOTATIONS, CONTROL_PLANE, LABELS, NODE_PREFIX, STATUS
from admission.kube.read_paths import ANY, Pattern

MAX_KEYS_LENGTH = 2000
"""Past this, a map is compared whole."""

_USER = "(has(request.userInfo.username) ? request.userInfo.username : '')"
_NOT_A_NODE_OBJECT = "!(request.resource.group == '' && request.resource.resource == 'nodes')"


class Change(NamedTuple):
    """What a write must change to be sent."""

    carries: str
    """As in `Subresource`."""
    fields: frozenset[Field] = frozenset()
    but_nodes: bool = False
    """Whether writes of Nodes are left to the other hook."""

    def without_keys(self) -> "Change":
        return self._replace(fields=frozenset(Field(_place(field), True, False) for field in self.fields))


def any_change(changes: Iterable[Change]) -> str:
    """For claims on the same requests."""
    listed = list(changes)
    if listed[0].carries == "Scale":
        return _differs(("spec", "replicas"), "oldObject")
    old = "dyn({})" if listed[0].carries == "Binding" else "oldObject"
    fields = {field for change in listed for field in change.fields}
    in_status = {field for field in fields if field.pattern[:1] == STATUS}
    tests = list(_tests(fields - in_status, old))
    if in_status:
        tests.append(f"!{_USER}.startsWith('{NODE_PREFIX}') && ({' || '.join(_tests(in_status, old))})")
    guards = [f"!{_USER}.matches('{CONTROL_PLANE.pattern}')"]
    if all(change.but_nodes for change in listed):
        guards.append(_NOT_A_NODE_OBJECT)
    return " && ".join((*guards, f"({' || '.join(tests)})"))


def _tests(fields: set[Field], old: str) -> Iterator[str]:
    for place in sorted(set(map(_place, fields))):
        own = {(f.pattern[len(place) :], f.whole) for f in fields if _place(f) == place}
        keys = sorted({below[0] for below, _ in own if below})
        by_key = place in (LABELS, ANNOTATIONS, STATUS) and len(_text(keys)) <= MAX_KEYS_LENGTH
        if ((), True) in own or (keys and not by_key):
            yield _differs(place, old)
            continue
        if ((), False) in own:
            yield f"{_at('object', place)}.hasValue() != {_at(old, place)}.hasValue()"
        if keys:
            yield f"{_differs(place, old)} && ({' || '.join(_key_tests(place, keys, old))})"


def _key_tests(place: Pattern, keys: list[str], old: str) -> Iterator[str]:
    new_map, old_map = (f"{_at(root, place)}.orValue({{}})" for root in ("object", old))
    differs = f"{new_map}[?k] != {old_map}[?k]"
    if place == STATUS:
        # A custom resource's status can be of any type, and an error here would refuse the write.
        yield f"type({new_map}) != map || type({old_map}) != map"
    if exact := [key for key in keys if not key.endswith(ANY)]:
        yield f"{_text(exact)}.exists(k, {differs})"
    if prefixes := [key[:-1] for key in keys if key.endswith(ANY)]:
        wanted = f"{_text(prefixes)}.exists(p, k.startsWith(p))"
        yield f"[{new_map}, {old_map}].exists(m, m.exists(k, {wanted} && {differs}))"


def _place(field: Field) -> Pattern:
    return STATUS if field.pattern[:1] == STATUS else field.pattern[:2]


def _differs(path: Pattern, old: str) -> str:
    return f"{_at('object', path)} != {_at(old, path)}"


def _at(root: str, path: Pattern) -> str:
    return root + "".join(f".?{key}" for key in path)


def _text(keys: list[str]) -> str:
    return orjson.dumps(keys).decode()
