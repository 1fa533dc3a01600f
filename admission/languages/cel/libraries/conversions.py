"""Conversions between the basic types."""

import math
import re
from contextlib import suppress
from decimal import Decimal
from typing import Any

from admission.base.duration import SECOND
from admission.base.errors import EvaluationError
from admission.languages.cel.library import Cost, Library
from admission.languages.cel.objects import MAX_INT, MAX_UINT, MIN_INT, Duration, Timestamp, Uint, type_name

library = Library()

_INTEGER = re.compile(r"([+-]?)0*([0-9]{1,20})")
_DIGITS, _HEX_DIGITS = "[0-9]+(?:_[0-9]+)*", "[0-9a-f]+(?:_[0-9a-f]+)*"
_DOUBLE = re.compile(
    rf"[+-]?(?:(?:{_DIGITS}(?:\.(?:{_DIGITS})?)?|\.{_DIGITS})(?:e[+-]?{_DIGITS})?|(inf|infinity))|nan",
    re.I | re.A,
)
_HEX_DOUBLE = re.compile(
    rf"[+-]?0x(?:_?{_HEX_DIGITS}(?:\.(?:{_HEX_DIGITS})?)?|\.{_HEX_DIGITS})p[+-]?{_DIGITS}", re.I | re.A
)
_BOOLS = dict.fromkeys(("1", "t", "T", "true", "TRUE", "True"), True) | dict.fromkeys(
    ("0", "f", "F", "false", "FALSE", "False"), False
)


def unconvertible(value: Any, target: str) -> EvaluationError:
    return EvaluationError(f"type conversion error from '{type_name(value)}' to '{target}'")


@library.function("int", (int, Uint, float), returns=int, cost=Cost.FIXED)
def int_of_number(number: float) -> int:
    if not (MIN_INT < number < MAX_INT if type(number) is float else number <= MAX_INT):
        raise EvaluationError("integer overflow")
    return int(number)


@library.function("int", str, returns=int, cost=Cost.SCAN)
def int_of_text(text: str) -> int:
    match = _INTEGER.fullmatch(text)
    if not match or not MIN_INT <= (number := int(match[1] + match[2])) <= MAX_INT:
        raise unconvertible(text, "int")
    return number


library.function("int", Timestamp, returns=int, cost=Cost.FIXED)(lambda time: time.nanos // SECOND)
library.function("int", Duration, returns=int, cost=Cost.FIXED)(lambda span: span.nanos)


@library.function("uint", (int, Uint, float), returns=Uint, cost=Cost.FIXED)
def uint_of_number(number: float) -> Uint:
    if not 0 <= number <= MAX_UINT:
        raise EvaluationError("unsigned integer overflow")
    return Uint(number)


@library.function("uint", str, returns=Uint, cost=Cost.SCAN)
def uint_of_text(text: str) -> Uint:
    match = _INTEGER.fullmatch(text)
    if not match or match[1] or int(match[2]) > MAX_UINT:
        raise unconvertible(text, "uint")
    return Uint(match[2])


library.function("double", (int, Uint, float), returns=float, cost=Cost.FIXED)(float)


@library.function("double", str, returns=float, cost=Cost.SCAN)
def double_of_text(text: str) -> float:
    """It takes what Go takes for a literal."""
    if _HEX_DOUBLE.fullmatch(text):
        with suppress(OverflowError):
            return float.fromhex(text.replace("_", ""))
    match = _DOUBLE.fullmatch(text)
    if not match or (math.isinf(number := float(text)) and not match[1]):
        raise unconvertible(text, "double")
    return number


library.function("string", (str, int), returns=str, cost=Cost.FIXED)(str)
library.function("string", Uint, returns=str, cost=Cost.FIXED)(int.__repr__)
library.function("string", bool, returns=str, cost=Cost.FIXED)(lambda flag: "true" if flag else "false")
library.function("string", (Timestamp, Duration), returns=str)(lambda value: value.plain())


@library.function("string", float, returns=str)
def double_text(number: float) -> str:
    """Go's `%g`: the fewest digits that read back the same, with an exponent if large or small."""
    if not math.isfinite(number):
        return "NaN" if math.isnan(number) else "+Inf" if number > 0 else "-Inf"
    exact = Decimal(repr(number)).normalize()
    if -4 <= exact.adjusted() < 6:
        return f"{exact:f}"
    return f"{exact.scaleb(-exact.adjusted()):f}e{exact.adjusted():+03}"


@library.function("string", bytes, returns=str)
def text_of_bytes(data: bytes) -> str:
    try:
        return data.decode()
    except UnicodeDecodeError:
        raise EvaluationError("invalid UTF-8 in bytes, cannot convert to string") from None


library.function("bytes", bytes, returns=bytes, cost=Cost.FIXED)(bytes)
library.function("bytes", str, returns=bytes)(str.encode)
library.function("bool", bool, returns=bool, cost=Cost.FIXED)(bool)


@library.function("bool", str, returns=bool, cost=Cost.FIXED)
def bool_of_text(text: str) -> bool:
    if text not in _BOOLS:
        raise unconvertible(text, "bool")
    return _BOOLS[text]
