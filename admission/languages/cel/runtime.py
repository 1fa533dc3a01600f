"""Reading and building values: the general cases behind the fast paths of generated code."""

import base64
import math
import sys
from collections.abc import Iterable
from typing import Any, NoReturn

from admission.base import limits
from admission.base.errors import EvaluationError, LimitExceeded
from admission.base.regex import Regex, compile_regex
from admission.languages.cel.meter import CHARACTERS_SHIFT, RATION, Meter
from admission.languages.cel.objects import ABSENT, BoolKey, Opaque, Optional, Record, Uint, type_name
from admission.values import Json

FAILURES = (EvaluationError, KeyError, TypeError)
NUMBERS = (int, Uint, float)
_KEY_KINDS = (str, int, Uint)


def caught(misses: dict[int, str], earlier: EvaluationError | None = None) -> EvaluationError:
    """The exception being handled as an EvaluationError, unless there was an earlier one.

    A selection is a bare subscript, which fails with KeyError or TypeError. Each has a line number of
    its own, and `misses` holds the message for that line. Any other such error is a bug, and goes on.
    """
    error = sys.exception()
    if isinstance(error, EvaluationError):
        return earlier or error.with_traceback(None)
    assert error is not None and error.__traceback__ is not None
    trace = error.__traceback__
    message = misses.get(trace.tb_lineno)
    if message is None or (trace.tb_next is not None and type(error) is not KeyError):
        raise error
    if type(error) is TypeError and str(error).startswith("list"):
        message = "unsupported index type 'string' in list"
    return earlier or EvaluationError(message)


def no_overload(function: str = "", *args: Any) -> NoReturn:
    signature = f"({', '.join(map(type_name, args))})" if args else ""
    raise EvaluationError(f"no such overload: {function}{signature}" if function else "no such overload")


def check_depth(depth: int) -> None:
    if depth > limits.MAX_DEPTH:
        raise LimitExceeded(f"a value is nested past the limit of {limits.MAX_DEPTH} levels")


def pattern(text: str) -> Regex:
    try:
        return compile_regex(text)
    except ValueError as error:
        raise EvaluationError(str(error)) from None


def metered_pattern(meter: Meter, text: str) -> Regex:
    """A short pattern can take long to compile, or to refuse, so it pays for the program that it makes."""
    meter.charge(50 + len(text))
    try:
        regex = pattern(text)
    except EvaluationError:
        meter.charge(RATION)
        raise
    meter.charge(regex.programsize)
    return regex


def find(container: Any, key: Any) -> Any:
    """The value under a key or at an index, or ABSENT. It looks through optionals."""
    while type(container) is Optional:
        container = container.value
    kind = type(key)
    if type(container) is dict:
        if kind is bool:
            return container.get(BoolKey(key), ABSENT)
        return container.get(key, ABSENT) if kind is str or kind in NUMBERS else ABSENT
    if type(container) is list:
        if kind not in NUMBERS:
            raise EvaluationError(f"unsupported index type '{type_name(key)}' in list")
        if kind is float and not key.is_integer():
            raise EvaluationError(f"unsupported index value {key} in list")
        return container[int(key)] if 0 <= key < len(container) else ABSENT
    return container.find(key) if kind is str and isinstance(container, Opaque) else ABSENT


def index(container: Any, key: Any) -> Any:
    value = find(container, key)
    if type(container) is Optional:
        return Optional(value)
    if value is ABSENT:
        cause = "index out of bounds" if type(container) is list else "no such key"
        raise EvaluationError(f"{cause}: {_key_text(key)}")
    return value


def _key_text(key: Any) -> str:
    if type(key) is bool:
        return "true" if key else "false"
    return str(key) if type(key) is str or type(key) in NUMBERS else f"<{type_name(key)}>"


def unwrap(value: Any) -> Any:
    if type(value) is not Optional:
        no_overload()
    return value.value


def keys(target: Any) -> Iterable[Any]:
    """What a macro with one variable ranges over."""
    if type(target) is dict:
        return (key.value if type(key) is BoolKey else key for key in target)
    if isinstance(target, Record):
        return target.names()
    if type(target) is not list:
        go_name = type_name(target).removesuffix("_type").capitalize()
        raise EvaluationError(f"got 'types.{go_name}', expected iterable type")
    return target


def pairs(target: Any) -> Iterable[tuple[Any, Any]]:
    """What a macro with two variables ranges over."""
    if type(target) is list:
        return enumerate(target)
    if type(target) is dict:
        return zip(keys(target), target.values(), strict=True)
    return ((name, target[name]) for name in keys(target))


def _stored(key: Any) -> Any:
    if type(key) is not bool and type(key) not in _KEY_KINDS:
        raise EvaluationError(f"unsupported key type: {type_name(key)}")
    return BoolKey(key) if type(key) is bool else key


def put(mapping: dict[Any, Any], key: Any, value: Any) -> None:
    """Set an entry of a literal. As in cel-go, the last of a repeated key counts, even if it is ABSENT."""
    if value is ABSENT:
        mapping.pop(_stored(key), None)
    else:
        mapping[_stored(key)] = value


def insert(mapping: dict[Any, Any], key: Any, value: Any) -> None:
    """Add an entry to the map that a macro builds."""
    if (stored := _stored(key)) in mapping:
        raise EvaluationError(f"insert failed: key {_key_text(key)} already exists")
    mapping[stored] = value


def merge(meter: Meter, mapping: dict[Any, Any], entries: Any) -> None:
    if type(entries) is not dict:
        no_overload()
    meter.charge(4 * len(entries))
    meter.hold(limits.ITEM_BYTES * len(entries))
    for key, value in pairs(entries):
        insert(mapping, key, value)


def to_json(value: Any, meter: Meter | None = None) -> Json:
    """A fresh, plain JSON value. Structs become maps, bytes base64, and times their text."""
    return _to_json(value, meter or Meter.start(), 0)


def _to_json(value: Any, meter: Meter, depth: int) -> Json:
    kind = type(value)
    meter.charge(8 + (len(value) >> CHARACTERS_SHIFT if kind is str or kind is bytes else 0))
    if kind is str or kind is int or kind is bool or value is None:
        return value
    check_depth(depth)
    if (kind is dict or kind is list) and meter.deadline is not None:
        meter.deadline.spend(sys.getsizeof(value))
    if kind is dict:
        if any(type(key) is not str for key in value):
            raise EvaluationError("only a map whose keys are strings can be converted to JSON")
        meter.charge(sum(map(len, value)) >> CHARACTERS_SHIFT)
        return {key: _to_json(item, meter, depth + 1) for key, item in value.items()}
    if kind is list:
        return [_to_json(item, meter, depth + 1) for item in value]
    if kind is Uint:
        return int(value)
    if kind is bytes:
        return base64.b64encode(value).decode()
    if kind is float and math.isfinite(value):
        return value
    if isinstance(value, Opaque):
        return _to_json(value.plain(), meter, depth + 1)
    raise EvaluationError(f"{value} cannot be converted to JSON")
