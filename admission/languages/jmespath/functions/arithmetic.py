"""Arithmetic on numbers, quantities and durations.

A string is a quantity if it can be, so `5m` is five thousandths and five minutes is `5m0s`.
"""

import math
import operator
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from functools import reduce
from typing import Any

from admission.base.duration import MAX_DURATION, SECOND, format_duration, try_duration
from admission.kube.quantity import NANO, Quantity, try_quantity
from admission.languages.jmespath.functions.registry import ANY, ARRAY, NUMBER, function
from admission.languages.jmespath.text import to_number
from admission.values import Json


@dataclass(frozen=True, slots=True)
class _Duration:
    nanos: int


def _operand(value: Json) -> float | Quantity | _Duration:
    if type(value) in NUMBER:
        return float(value)
    if type(value) is str:
        if (quantity := try_quantity(value)) is not None:
            return quantity
        if (nanos := try_duration(value)) is not None:
            return _Duration(nanos)
    raise ValueError("an operand is not a number, a quantity or a duration")


def _mismatch(*operands: object) -> ValueError:
    names = {float: "a number", Quantity: "a quantity", _Duration: "a duration"}
    return ValueError("it cannot combine " + " with ".join(names[type(operand)] for operand in operands))


def _duration_text(nanos: float) -> str:
    if abs(nanos) > MAX_DURATION:
        raise ValueError("the result is longer than 292 years")
    return format_duration(int(nanos))


def _combine(operation: Callable[[Any, Any], Any], left: Json, right: Json) -> Json:
    match _operand(left), _operand(right):
        case float(first), float(second):
            return to_number(operation(first, second))
        case Quantity() as one, Quantity() as other:
            return str(operation(one, other))
        case _Duration(first_nanos), _Duration(second_nanos):
            return _duration_text(operation(first_nanos, second_nanos))
        case operands:
            raise _mismatch(*operands)


@function("add", ANY, ANY)
def add(left: Json, right: Json) -> Json:
    return _combine(operator.add, left, right)


@function("subtract", ANY, ANY)
def subtract(left: Json, right: Json) -> Json:
    return _combine(operator.sub, left, right)


@function("sum", ARRAY)
def total(items: list[Json]) -> Json:
    if not items:
        raise ValueError("the array is empty")
    return reduce(add, items)


@function("modulo", ANY, ANY)
def modulo(left: Json, right: Json) -> Json:
    return _combine(_remainder, left, right)


def _remainder(left: Any, right: Any) -> Any:
    """It takes the sign of the dividend, as in Go."""
    if isinstance(left, Quantity):
        return Quantity.of(_remainder(left.amount, right.amount), left.format)
    if left % 1 or right % 1:
        raise ValueError("both operands must be whole")
    if not right:
        raise ValueError("the divisor is zero")
    return abs(left) % abs(right) * (-1 if left < 0 else 1)


def _exact(number: float) -> Quantity:
    return Quantity.of(Fraction(repr(number)))


@function("multiply", ANY, ANY)
def multiply(left: Json, right: Json) -> Json:
    match _operand(left), _operand(right):
        case float(first), float(second):
            return to_number(first * second)
        case (Quantity() as quantity, float(factor)) | (float(factor), Quantity() as quantity):
            return str(Quantity.of(quantity.amount * _exact(factor).amount, quantity.format))
        case (_Duration(nanos), float(factor)) | (float(factor), _Duration(nanos)):
            return _duration_text(nanos / SECOND * factor * SECOND)
        case operands:
            raise _mismatch(*operands)


@function("divide", ANY, ANY)
def divide(left: Json, right: Json) -> Json:
    match _operand(left), _operand(right):
        case _, 0.0 | Quantity(0) | _Duration(0):
            raise ValueError("the divisor is zero")
        case float(first), float(second):
            return to_number(first / second)
        case (Quantity(dividend), Quantity(divisor)) | (_Duration(dividend), _Duration(divisor)):
            return to_number(dividend / divisor)
        case Quantity() as quantity, float(parts):
            step = min(_precision(left), _precision(repr(parts).removesuffix(".0")))
            steps = math.trunc(quantity.amount / _exact(parts).amount / step)
            return str(Quantity.of(steps * step, quantity.format))
        case _Duration(nanos), float(parts):
            return _duration_text(nanos / SECOND / parts * SECOND)
        case operands:
            raise _mismatch(*operands)


def _precision(text: str) -> Fraction:
    """The worth of a quantity's last written digit. Kyverno cuts a quotient there: half of `3` is `1`."""
    number = text.lstrip("+-")
    suffix = number.lstrip("0123456789.")
    decimals = len(number.removesuffix(suffix).partition(".")[2])
    if suffix.endswith("i"):
        return Fraction(1, NANO if decimals else 1)
    unit = try_quantity(f"1{suffix}") or Quantity(1)
    return max(unit.amount / Fraction(10) ** decimals, Fraction(1, NANO))


@function("round", NUMBER, NUMBER)
def round_half_away(number: float, places: float) -> float:
    if places < 0 or places % 1:
        raise ValueError("the number of places must be whole, and zero or more")
    shift = math.pow(10, places)
    fraction, whole = math.modf(abs(number) * shift)
    return to_number(math.copysign(whole + (fraction >= 0.5), number) / shift)
