"""Rego's numbers. Whole ones are exact. Fractions are rounded as OPA rounds them, to 64 binary digits."""

import re
from collections.abc import Callable
from decimal import Context, Decimal
from fractions import Fraction
from typing import Any, TypeAlias

from admission.base.errors import LimitExceeded
from admission.languages.rego.meter import charge

MAX_DIGITS = 1_000
_TOO_LARGE = 10**MAX_DIGITS
_PRECISION = 64
_DECIMAL = re.compile(r"[+-]?(?:[0-9]+(\.[0-9]*)?|(\.[0-9]+))(?:[eE]([+-]?[0-9]+))?")


class Written(Decimal):
    """A number with a point or an exponent. OPA prints it as it was written."""

    text: str


Number: TypeAlias = int | float | Written
NUMBERS = frozenset({int, float, Written})


def too_long() -> LimitExceeded:
    return LimitExceeded(f"a number went past the limit of {MAX_DIGITS:,} digits")


def bounded(number: int) -> int:
    if -_TOO_LARGE < number < _TOO_LARGE:
        return number
    raise too_long()


def parse_number(text: str) -> int | Written:
    """Raises ValueError."""
    if not (match := _DECIMAL.fullmatch(text)):
        raise ValueError("not a number")
    if len(text) > MAX_DIGITS or abs(int(match[3] or 0)) > MAX_DIGITS:
        raise too_long()
    if match.lastindex is None:
        return int(text)
    number = Written(text)
    number.text = text
    return number


def exact(number: Number) -> int | Decimal:
    """A float of the input stands for the decimal that its JSON spelt."""
    return Decimal(repr(number)) if isinstance(number, float) else number


def whole(number: Number) -> int:
    """Raises ValueError for a fraction."""
    if type(number) is int:
        return number
    if (truncated := int(exact(number))) != exact(number):
        raise ValueError("not a whole number")
    return truncated


def calculate(operation: Callable[[Any, Any], Any], left: Number, right: Number) -> Number:
    charge(100)
    first, second = Fraction(exact(left)), Fraction(exact(right))
    if first.denominator == second.denominator == 1 and (result := operation(first, second)).denominator == 1:
        return bounded(int(result))
    return from_fraction(operation(_rounded(first), _rounded(second)))


def from_fraction(fraction: Fraction) -> Number:
    """The shortest decimal that rounds to the same 64 binary digits."""
    bounded(int(fraction))
    target = _rounded(fraction)
    if target.denominator == 1:
        return int(target)
    top, bottom = Decimal(target.numerator), Decimal(target.denominator)
    candidates = (Context(prec=digits).divide(top, bottom) for digits in range(1, 23))
    return parse_number(shortest_text(next(one for one in candidates if _rounded(Fraction(one)) == target)))


def _rounded(fraction: Fraction) -> Fraction:
    if fraction.denominator == 1 and fraction.numerator.bit_length() <= _PRECISION:
        return fraction
    scale = Fraction(2) ** (_PRECISION - fraction.numerator.bit_length() + fraction.denominator.bit_length())
    if abs(fraction * scale) >= 2**_PRECISION:
        scale /= 2
    return round(fraction * scale) / scale


def shortest_text(number: Decimal, plain: range = range(-4, 6)) -> str:
    """Go's `%g`: with an exponent unless that is one of `plain`."""
    number = number.normalize(Context(prec=MAX_DIGITS))
    if number.adjusted() in plain:
        return f"{number:f}"
    digits, _, exponent = f"{number:e}".partition("e")
    return f"{digits}e{int(exponent):+03}"


def number_text(number: Number) -> str:
    """A float is printed as Go's JSON has it, since that is how an object reaches OPA."""
    if isinstance(number, float):
        return shortest_text(Decimal(repr(number)), range(-6, 21)).replace("e-0", "e-")
    return number.text if isinstance(number, Written) else str(number)
