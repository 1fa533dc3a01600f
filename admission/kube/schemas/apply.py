"""The merge behind a mutation of type ApplyConfiguration: server-side apply, without field ownership."""

from collections import Counter
from collections.abc import Hashable, Iterator

from admission.base.errors import EvaluationError, describe
from admission.kube.schemas import CUSTOM, Shape, shape_of
from admission.values import Json, JsonObject, Path, format_path, same


def apply_configuration(
    obj: JsonObject, configuration: JsonObject, *, replaces_atomic: bool = False
) -> JsonObject:
    """`obj` with the configuration merged in, or `obj` itself if nothing changes.

    Like the apiserver and Kyverno, this raises EvaluationError for a configuration that holds a null or an
    atomic list, map or struct. Of a custom kind only the metadata is known: elsewhere its maps merge and
    its lists are replaced. With `replaces_atomic`, an atomic value takes the place of the object's.
    """
    shape = shape_of(obj)
    if shape and not replaces_atomic and (places := sorted(_atomic_places(configuration, shape, ""))):
        cause = f"may not mutate atomic arrays, maps or structs: {', '.join(places)}"
        raise EvaluationError(
            describe("invalid ApplyConfiguration", cause, "use patchType JSONPatch for these")
        )
    merged: JsonObject = _merge(obj, configuration, shape or CUSTOM, ())
    return merged


def _atomic_places(value: Json, shape: Shape, place: str) -> Iterator[str]:
    if type(value) is dict:
        if shape.atomic:
            yield place
        for key, item in value.items():
            yield from _atomic_places(item, shape.below(key), f"{place}.{key}")
    elif type(value) is list:
        if shape.list_type == "atomic":
            yield place
        for index, item in enumerate(value):
            yield from _atomic_places(item, shape, f"{place}[{index}]")


def _merge(current: Json, wanted: Json, shape: Shape, path: Path) -> Json:
    if wanted is None:
        fix = "use patchType JSONPatch to remove a field"
        raise EvaluationError(describe(format_path(path), "an ApplyConfiguration cannot hold null", fix))
    if type(wanted) is dict and not shape.atomic:
        merged = dict(current) if type(current) is dict else {}
        for key, value in wanted.items():
            merged[key] = _merge(merged.get(key), value, shape.below(key), (*path, key))
        wanted = merged
    elif type(wanted) is list and shape.list_type != "atomic":
        wanted = _merge_list(current if type(current) is list else [], wanted, shape, path)
    return current if same(current, wanted) else wanted


def _merge_list(current: list[Json], wanted: list[Json], shape: Shape, path: Path) -> list[Json]:
    """Configured items come in the configuration's order; the others stay ahead of them where they can."""
    old_keys = [_identity(item, shape) for item in current]
    new_keys = [_identity(item, shape) for item in wanted]
    for index, key in enumerate(new_keys):
        if key is None:
            raise EvaluationError(describe(format_path((*path, index)), _missing_identity(shape)))
    pending = {key: index for index, key in enumerate(new_keys)}
    if len(pending) < len(wanted):
        raise EvaluationError(describe(format_path(path), "the configuration lists an item twice"))
    counts = Counter(old_keys)
    # Twins in the object, such as two variables of one name, give way to the configured item.
    sole = {key: item for key, item in zip(old_keys, current, strict=True) if counts[key] == 1}
    shared = iter([key for key in new_keys if key in counts])
    awaited = next(shared, None)
    merged, taken = [], 0

    def configured(start: int, stop: int) -> Iterator[Json]:
        return (_merge(sole.get(new_keys[i]), wanted[i], shape, (*path, i)) for i in range(start, stop))

    for key, item in zip(old_keys, current, strict=True):
        if key not in pending:
            merged.append(item)
        elif key == awaited:
            merged.extend(configured(taken, pending[key] + 1))
            taken, awaited = pending[key] + 1, next(shared, None)
    merged.extend(configured(taken, len(wanted)))
    return merged


def _identity(item: Json, shape: Shape) -> Hashable:
    """None for an item that cannot be told from others."""
    if shape.list_type == "set":
        return None if isinstance(item, dict | list) else item
    if type(item) is not dict:
        return None
    values = tuple(item.get(key, default) for key, default in shape.keys.items())
    usable = any(value is not None for value in values) and not any(
        isinstance(v, dict | list) for v in values
    )
    return values if usable else None


def _missing_identity(shape: Shape) -> str:
    if shape.list_type == "set":
        return "an item of this list must be a plain value"
    return f"an item of this list must be a map with {' and '.join(shape.keys)}"
