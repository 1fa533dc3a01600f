"""The leaves of a pattern: literals, wildcards, comparisons and ranges, joined by `|` and `&`."""

import operator
import re
from collections.abc import Callable
from decimal import Decimal
from typing import Any, TypeAlias, TypeVar

from admission.base.caching import cache_short
from admission.base.duration import try_duration
from admission.base.limits import MAP_BYTES, check_turn, current_turn
from admission.base.wildcard import compile_wildcard
from admission.kube.quantity import NANO, try_quantity
from admission.values import Json

Test: TypeAlias = Callable[[Json], bool]
T = TypeVar("T")

_LONG_EXPRESSION = 256
_SPELT_OUT = 64
_COMPARISONS: dict[str, Callable[[Any, Any], bool]] = {
    ">=": operator.ge,
    "<=": operator.le,
    ">": operator.gt,
    "<": operator.lt,
    "!": operator.ne,
    "": operator.eq,
}
BOUND = r"[-+]?[0-9]+(?:\.[0-9]+)?[A-Za-z]*"
_RANGE = re.compile(rf"({BOUND})(!?)-({BOUND})")
_INTEGER = re.compile(r"[-+]?[0-9]+")
_NUMBER = re.compile(r"[-+]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?")


def compile_scalar(pattern: str | float | bool | None) -> Test:
    """The test of one value against one leaf. No leaf accepts a map or a list."""
    if isinstance(pattern, str):
        return _expression(pattern)
    if pattern is None:
        return lambda value: not value and not isinstance(value, dict | list)
    if isinstance(pattern, bool):
        return lambda value: value is pattern
    syntax = _INTEGER if isinstance(pattern, int) else _NUMBER

    def equals(value: Json) -> bool:
        if type(value) is str:
            return syntax.fullmatch(value) is not None and float(value) == pattern
        return bool(value == pattern) and type(value) is not bool

    return equals


@cache_short(maxsize=4096)
def _expression(text: str) -> Test:
    test = _any([_all([_term(term.strip(" ")) for term in choice.split("&")]) for choice in text.split("|")])
    if len(text) > _LONG_EXPRESSION:
        test = in_turn(test)
    if_true, if_false = test(True), test(False)
    # Most values that pass are spelt out in the pattern.
    spelt_out = {text, *filter(test, (choice.strip() for choice in text.split("|")[:_SPELT_OUT]))}

    def matches(value: Json) -> bool:
        if value is False:
            return if_false
        if value is True:
            return if_true
        return (type(value) is str and value in spelt_out) or test(value)

    return matches


def in_turn(check: Callable[[Json], T]) -> Callable[[Json], T]:
    """The same check, which ends with a tenant's turn."""

    def checked(value: Json) -> T:
        check_turn()
        return check(value)

    return checked


def _any(tests: list[Test]) -> Test:
    def passes(value: Json) -> bool:
        for test in tests:  # noqa: SIM110 - a generator would cost more than the tests
            if test(value):
                return True
        return False

    return tests[0] if len(tests) == 1 else passes


def _all(tests: list[Test]) -> Test:
    def passes(value: Json) -> bool:
        for test in tests:  # noqa: SIM110
            if not test(value):
                return False
        return True

    return tests[0] if len(tests) == 1 else passes


def _term(text: str) -> Test:
    if turn := current_turn():
        turn.spend(4 * MAP_BYTES)  # its closures
    if bounds := _RANGE.fullmatch(text):
        low, outside, high = bounds.groups()
        if outside:
            return _any([_comparison("<", low), _comparison(">", high)])
        return _all([_comparison(">=", low), _comparison("<=", high)])
    sign = next(sign for sign in _COMPARISONS if text.startswith(sign)) if len(text) > 1 else ""
    return _comparison(sign, text[len(sign) :].strip())


def _comparison(sign: str, operand: str) -> Test:
    """Compares as durations if both sides are such, else as quantities, else as text."""
    as_text = _text_comparison(sign, operand)
    duration, quantity = try_duration(operand), try_quantity(operand)
    if duration is None and quantity is None:
        return as_text
    compare = _COMPARISONS[sign]

    def passes(value: Json) -> bool:
        kind = type(value)
        if kind is int and quantity is not None:
            return compare(value * NANO, quantity.nanos)
        if kind is str:
            text = value
        elif kind is int or value is None:
            text = str(value or 0)
        elif kind is float:
            text = f"{value:f}"
        else:
            return as_text(value)
        if duration is not None and (nanoseconds := try_duration(text)) is not None:
            return compare(nanoseconds, duration)
        if quantity is not None and (amount := try_quantity(text)) is not None:
            return compare(amount.nanos, quantity.nanos)
        return as_text(value)

    return passes


def _text_comparison(sign: str, operand: str) -> Test:
    if sign not in ("", "!"):
        return lambda value: False
    matches, wanted = compile_wildcard(operand), not sign

    def passes(value: Json) -> bool:
        text = value if type(value) is str else _spelling(value)
        return text is not None and matches(text) == wanted

    return passes


def _spelling(value: Json) -> str | None:
    """What a wildcard sees of a value that is not a string. For 1.5 that is Go's `1.5E+00`."""
    if isinstance(value, int):
        return str(value).lower()
    if isinstance(value, float):
        digits, _, exponent = f"{Decimal(repr(value)).normalize():E}".partition("E")
        return f"{digits}E{int(exponent or 0):+03}"
    return None
