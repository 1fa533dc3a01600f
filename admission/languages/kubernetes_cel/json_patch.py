"""A list of `JSONPatch{...}`, applied as strictly as the apiserver applies it."""

import re
from contextlib import suppress
from typing import Any

from admission.base.errors import EvaluationError, suggest
from admission.base.limits import MAX_DEPTH
from admission.languages.cel import ABSENT, Meter, to_json
from admission.languages.json6902 import Operation, Pointer, apply_operations
from admission.values import Json, JsonObject, same, unescape_key

_OPERATIONS = ("add", "remove", "replace", "move", "copy", "test")
_POSITION = re.compile(r"-?[0-9]{1,18}")


def apply_json_patch(
    obj: JsonObject, entries: Json, base: Pointer, meter: Meter, *, tests_must_hold: bool = False
) -> JsonObject:
    """Paths count from `base`. By default a failed `test` leaves the object as it was, and is no error."""
    if type(entries) is not list or not all(type(entry) is dict for entry in entries):
        raise EvaluationError("the result is not a list of JSONPatch{...}")
    patched = obj
    for entry in entries:
        op, path, value = entry.get("op"), _pointer(entry, "path", base), entry.get("value")
        if op not in _OPERATIONS:
            raise EvaluationError(f"there is no operation {op!r}; {suggest(str(op), _OPERATIONS)}")
        if op in ("move", "copy"):
            source = _pointer(entry, "from", base)
            # Converting charges the meter by size, so repeated copies cannot outgrow memory.
            value = to_json(_existing(patched, source, op, entry["from"]), meter)
            if op == "move":
                patched = apply_operations(patched, [Operation("remove", source)])
        parent = _existing(patched, path if op == "remove" else path[:-1], op, entry["path"])
        if op == "test":
            found = _find(patched, path)
            if not same(None if found is ABSENT else found, value):
                if tests_must_hold:
                    raise EvaluationError(f"the test of {entry['path']} fails")
                return obj
            continue
        # As in the apiserver, `replace` may set a key that a map lacks.
        kept = op == "remove" or (op == "replace" and type(parent) is list)
        meter.charge(100 + (len(parent) if isinstance(parent, dict | list) else 0))
        patched = apply_operations(patched, [Operation(op if kept else "add", path, value=value)])
    return patched


def _pointer(entry: JsonObject, field: str, base: Pointer) -> Pointer:
    text = entry.get(field)
    if type(text) is not str or not text.startswith("/"):
        raise EvaluationError(f"a patch's {field} is not a JSON pointer; write it like /spec/replicas")
    parts = text.split("/", MAX_DEPTH + 1)[1:]
    if len(parts) > MAX_DEPTH:
        raise EvaluationError(f"a patch's {field} is past the limit of {MAX_DEPTH} levels")
    pointer = tuple(map(unescape_key, parts))
    # A Pod has no template, so a path into one was written for the controller.
    return pointer if pointer[: len(base)] == base else (*base, *pointer)


def _find(value: Any, pointer: Pointer) -> Json:
    with suppress(LookupError):
        for key in pointer:
            if type(value) is not dict and not (type(value) is list and _POSITION.fullmatch(key)):
                return ABSENT
            value = value[key] if type(value) is dict else value[int(key)]
        return value
    return ABSENT


def _existing(root: JsonObject, pointer: Pointer, op: str, written: str) -> Json:
    if (found := _find(root, pointer)) is ABSENT:
        cause = "it does not exist" if op == "remove" else "it or its parent does not exist"
        raise EvaluationError(f"cannot {op} {written}: {cause}; check for it with has() first")
    return found
