"""CEL's operators on values of any type."""

import math
from typing import Any

from admission.base.errors import EvaluationError
from admission.languages.cel.meter import CHARACTERS_SHIFT, SHORT_TEXT, Meter
from admission.languages.cel.objects import (
    ABSENT,
    MAX_INT,
    MAX_UINT,
    MIN_INT,
    Duration,
    Optional,
    Record,
    Struct,
    Timestamp,
    Uint,
)
from admission.languages.cel.runtime import NUMBERS, check_depth, find, no_overload

ORDERED = frozenset({int, Uint, float, str, bytes, bool, Duration, Timestamp})
# For a left operand of these kinds, cel-go's error never names the operator.
_UNNAMED = (str, Duration, Timestamp)


def checked_int(number: int) -> int:
    if MIN_INT <= number <= MAX_INT:
        return number
    raise EvaluationError("integer overflow")


def _checked(kind: type, number: Any) -> Any:
    """The result of arithmetic on two numbers of this kind."""
    if kind is int:
        return checked_int(number)
    if kind is float:
        return number
    if 0 <= number <= MAX_UINT:
        return Uint(number)
    raise EvaluationError("unsigned integer overflow")


def equal(meter: Meter, left: Any, right: Any, depth: int = 0) -> bool:
    kind = type(left)
    if kind is str or kind is bytes:
        if len(left) > SHORT_TEXT:
            meter.charge(len(left) >> CHARACTERS_SHIFT)
        return bool(left == right)
    if kind is not type(right):
        if kind in NUMBERS and type(right) in NUMBERS:
            return bool(float(left) == float(right) if float in (kind, type(right)) else left == right)
        return False
    if kind is dict or kind is list:
        if len(left) != len(right):
            return False
        check_depth(depth)
        meter.charge(4 + 4 * len(left))
        for key, item in left.items() if kind is dict else enumerate(left):
            other = right.get(key, ABSENT) if kind is dict else right[key]
            if not equal(meter, item, other, depth + 1):
                return False
        return True
    if kind is Optional:
        check_depth(depth)
        return equal(meter, left.value, right.value, depth + 1)
    if kind is Struct:
        return left.type_name == right.type_name and equal(meter, left.fields, right.fields, depth + 1)
    return bool(left == right)


def compare(left: Any, right: Any, function: str = "") -> int:
    """-1, 0 or 1. `function` names the operator in the error for a left side that has no order."""
    kind, other = type(left), type(right)
    if kind not in ORDERED:
        no_overload(function)
    if kind is not other and (kind not in NUMBERS or other not in NUMBERS):
        no_overload()
    if kind is float or other is float:
        left, right = float(left), float(right)
        if math.isnan(left) or math.isnan(right):
            raise EvaluationError("NaN values cannot be ordered")
    return -1 if left < right else 1 if left > right else 0


def contains(meter: Meter, container: Any, item: Any) -> bool:
    if type(container) is list:
        if type(item) is str:
            meter.charge(len(container) * (1 + (len(item) >> 8)))
            return item in container
        meter.charge(3 * len(container))
        return any(equal(meter, item, each) for each in container)
    if type(container) is not dict and not isinstance(container, Record):
        no_overload()
    return find(container, item) is not ABSENT


def add(meter: Meter, left: Any, right: Any) -> Any:
    kind, other = type(left), type(right)
    if kind is other:
        if kind is list:
            meter.charge_items(len(left) + len(right), 8)
            return left + right
        if kind is str or kind is bytes:
            meter.charge_text(len(left) + len(right))
            return left + right
        if kind in NUMBERS:
            return _checked(kind, left + right)
        if kind is Duration:
            return Duration(left.nanos + right.nanos)
    elif {kind, other} == {Timestamp, Duration}:
        return left.later(right.nanos) if kind is Timestamp else right.later(left.nanos)
    return no_overload("" if kind is list or (kind in ORDERED and kind is not bool) else "_+_")


def subtract(left: Any, right: Any) -> Any:
    kind, other = type(left), type(right)
    if kind is other and kind in NUMBERS:
        return _checked(kind, left - right)
    if kind is other and kind in (Timestamp, Duration):
        return Duration(left.nanos - right.nanos)
    if kind is Timestamp and other is Duration:
        return left.later(-right.nanos)
    return no_overload("" if kind in (*NUMBERS, *_UNNAMED) else "_-_")


def _same_number(left: Any, right: Any, function: str, kinds: tuple[type, ...] = NUMBERS) -> type:
    kind = type(left)
    if kind is not type(right) or kind not in kinds:
        no_overload("" if kind in (*kinds, *_UNNAMED) else function)
    return kind


def multiply(left: Any, right: Any) -> Any:
    return _checked(_same_number(left, right, "_*_"), left * right)


def divide(left: Any, right: Any) -> Any:
    kind = _same_number(left, right, "_/_")
    if kind is float:
        return left / right if right else left * math.copysign(math.inf, right)
    if not right:
        raise EvaluationError("division by zero")
    return _checked(kind, truncated_quotient(left, right))


def remainder(left: Any, right: Any) -> Any:
    kind = _same_number(left, right, "_%_", (int, Uint))
    if not right:
        raise EvaluationError("modulus by zero")
    return _checked(kind, left - right * _checked(kind, truncated_quotient(left, right)))


def truncated_quotient(left: int, right: int) -> int:
    """Division towards zero, where Python's goes towards minus infinity."""
    return left // right if (left < 0) == (right < 0) else -(-left // right)


def negate(value: Any) -> Any:
    if type(value) is Duration:
        return Duration(-value.nanos)
    if type(value) not in (int, float):
        no_overload("" if type(value) in _UNNAMED else "-_")
    return _checked(type(value), -value)


def sort_by(meter: Meter, items: list[Any], keys: list[Any]) -> list[Any]:
    if not items:
        return items
    kind = type(keys[0])
    if kind not in ORDERED:
        raise EvaluationError("list elements must be comparable")
    if any(type(key) is not kind for key in keys):
        raise EvaluationError("list elements must have the same type")
    characters = sum(map(len, keys)) if kind in (str, bytes) else 0
    meter.charge(len(keys) * len(keys).bit_length() + (characters >> CHARACTERS_SHIFT))
    meter.hold(8 * len(items))
    return [items[position] for position in sorted(range(len(keys)), key=keys.__getitem__)]
