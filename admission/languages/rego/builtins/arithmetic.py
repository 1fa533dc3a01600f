"""Comparisons, operators and functions of numbers."""

import math
import operator
from collections.abc import Callable
from fractions import Fraction
from functools import reduce
from typing import Any

from admission.base.limits import ITEM_BYTES
from admission.languages.rego.builtins.registry import (
    ANY,
    ARRAY,
    BOOLEAN,
    NULL,
    NUMBER,
    SET,
    STRING,
    all_of,
    builtin,
    require,
    unguarded,
)
from admission.languages.rego.meter import charge, charge_items, charge_text
from admission.languages.rego.numbers import (
    MAX_DIGITS,
    Number,
    bounded,
    calculate,
    exact,
    parse_number,
    too_long,
    whole,
)
from admission.languages.rego.values import UNDEFINED, Set, Value, equal, rank, sorted_members

unguarded("equal", ANY, ANY)(equal)
unguarded("neq", ANY, ANY)(lambda left, right: not equal(left, right))


def _comparison(name: str, compare: Callable[[Any, Any], bool]) -> None:
    @unguarded(name, ANY, ANY)
    def call(left: Value, right: Value) -> bool:
        if type(left) is int and type(right) is int:
            return compare(left, right)
        return compare(rank(left), rank(right))


_comparison("lt", operator.lt)
_comparison("lte", operator.le)
_comparison("gt", operator.gt)
_comparison("gte", operator.ge)


def _operation(operate: Callable[[Any, Any], Any]) -> Callable[[Value, Value], Value]:
    def call(left: Value, right: Value) -> Value:
        if type(left) is int and type(right) is int:
            return bounded(operate(left, right))
        return (
            calculate(operate, left, right) if type(left) in NUMBER and type(right) in NUMBER else UNDEFINED
        )

    return call


plus = unguarded("plus", NUMBER, NUMBER)(_operation(operator.add))
times = unguarded("mul", NUMBER, NUMBER)(_operation(operator.mul))
_subtract = _operation(operator.sub)


@unguarded("minus", NUMBER | SET, NUMBER | SET)
def minus(left: Value, right: Value) -> Value:
    return difference(left, right) if type(left) is Set and type(right) is Set else _subtract(left, right)


@builtin("set_diff", SET, SET)
def difference(left: Set, right: Set) -> Set:
    charge_items(len(left))
    return Set({key: member for key, member in left.items() if key not in right})


@builtin("div", NUMBER, NUMBER)
def divide(left: Number, right: Number) -> Number:
    require(right != 0)
    if type(left) is int and type(right) is int and left % right == 0:
        return left // right
    return calculate(operator.truediv, left, right)


@builtin("rem", NUMBER, NUMBER)
def remainder(left: Number, right: Number) -> int:
    """It has the sign of the left side."""
    require(right != 0)
    rest = abs(whole(left)) % abs(whole(right))
    return -rest if left < 0 else rest


@builtin("round", NUMBER)
def rounded(number: Number) -> int:
    """Halves go away from zero."""
    size = math.floor(abs(Fraction(exact(number))) + Fraction(1, 2))
    return -size if number < 0 else size


@builtin("abs", NUMBER)
def absolute(number: Number) -> Number:
    return abs(number) if type(number) is int else times(number, -1 if number < 0 else 1)


builtin("ceil", NUMBER)(lambda number: math.ceil(exact(number)))
builtin("floor", NUMBER)(lambda number: math.floor(exact(number)))
builtin("sum", ARRAY | SET)(lambda items: reduce(plus, all_of(sorted_members(items), NUMBER), 0))
builtin("product", ARRAY | SET)(lambda items: reduce(times, all_of(sorted_members(items), NUMBER), 1))


@builtin("to_number", NULL | BOOLEAN | NUMBER | STRING)
def to_number(value: Value) -> Value:
    if type(value) is str:
        # A commit's hash such as 12e45678 is past a float's range, and so no number to OPA.
        require(math.isfinite(float(value)))
        return parse_number(value)
    return value if type(value) in NUMBER else int(bool(value))


@builtin("format_int", NUMBER, NUMBER)
def format_int(number: Number, base: Number) -> str:
    require(base in (2, 8, 10, 16))
    text = format(int(exact(number)), {2: "b", 8: "o", 10: "d", 16: "x"}[whole(base)])
    charge_text(len(text))
    return text


@builtin("numbers.range", NUMBER, NUMBER)
@builtin("numbers.range_step", NUMBER, NUMBER, NUMBER)
def number_range(first: Number, last: Number, step: Number = 1) -> list[int]:
    start, end, stride = whole(first), whole(last), whole(step)
    require(stride > 0)
    length = abs(end - start) // stride + 1
    charge_items(length)
    charge(0, length * max(0, max(abs(start), abs(end)).bit_length() // 8 - ITEM_BYTES // 2))
    return list(range(start, end + 1, stride) if start <= end else range(start, end - 1, -stride))


builtin("bits.and", NUMBER, NUMBER)(lambda left, right: whole(left) & whole(right))
builtin("bits.or", NUMBER, NUMBER)(lambda left, right: whole(left) | whole(right))
builtin("bits.xor", NUMBER, NUMBER)(lambda left, right: whole(left) ^ whole(right))
builtin("bits.negate", NUMBER)(lambda number: ~whole(number))
builtin("bits.rsh", NUMBER, NUMBER)(lambda number, places: whole(number) >> whole(places))


@builtin("bits.lsh", NUMBER, NUMBER)
def shift_left(number: Number, places: Number) -> int:
    if places > 4 * MAX_DIGITS:
        raise too_long()
    return bounded(whole(number) << whole(places))
