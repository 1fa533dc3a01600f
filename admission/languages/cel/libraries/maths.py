"""The math extension."""

import math
import operator
from collections.abc import Callable
from functools import partial
from typing import Any

from admission.base.errors import EvaluationError
from admission.languages.cel.libraries.lists import extreme
from admission.languages.cel.library import Cost, Library
from admission.languages.cel.meter import Meter
from admission.languages.cel.objects import MAX_INT, MAX_UINT, Uint
from admission.languages.cel.operators import checked_int
from admission.languages.cel.runtime import NUMBERS, no_overload

library = Library()
_function = partial(library.function, cost=Cost.FIXED)


def _extreme_number(name: str, direction: int, meter: Meter, numbers: Any) -> Any:
    """The checks turn several arguments into one list."""
    if type(numbers) is not list:
        return numbers
    if any(type(number) not in NUMBERS for number in numbers):
        no_overload(name)
    return extreme(name, direction, meter, numbers)


for _name, _direction in (("math.least", -1), ("math.greatest", 1)):
    library.function(_name, (list, *NUMBERS), cost=Cost.OWN)(partial(_extreme_number, _name, _direction))


def _half_away_from_zero(number: float) -> int:
    whole = math.trunc(number)
    return whole + int(sign(number)) if abs(number - whole) >= 0.5 else whole


def _rounded(rounding: Callable[[float], int], number: float) -> float:
    return math.copysign(rounding(number), number) if math.isfinite(number) else number


_ROUNDINGS: dict[str, Callable[[float], int]] = {
    "ceil": math.ceil,
    "floor": math.floor,
    "trunc": math.trunc,
    "round": _half_away_from_zero,
}
for _name, _rounding in _ROUNDINGS.items():
    _function(f"math.{_name}", float, returns=float)(partial(_rounded, _rounding))

_function("math.isInf", float, returns=bool)(math.isinf)
_function("math.isNaN", float, returns=bool)(math.isnan)
_function("math.isFinite", float, returns=bool)(math.isfinite)
_function("math.sqrt", NUMBERS, returns=float)(lambda number: math.sqrt(number) if number >= 0 else math.nan)


@_function("math.abs", NUMBERS)
def absolute(number: Any) -> Any:
    return checked_int(abs(number)) if type(number) is int else type(number)(abs(number))


@_function("math.sign", NUMBERS)
def sign(number: Any) -> Any:
    return number if math.isnan(number) else type(number)((number > 0) - (number < 0))


def _wrapped(like: int, bits: int) -> int:
    """The low 64 bits, as a number of the same type as `like`."""
    bits &= MAX_UINT
    return Uint(bits) if type(like) is Uint else bits - 2**64 if bits > MAX_INT else bits


def _bitwise(combine: Callable[[int, int], int], left: int, right: int) -> int:
    return _wrapped(left, combine(left, right))


def _shifted(name: str, shift: Callable[[int, int], int], number: int, places: int) -> int:
    if places < 0:
        raise EvaluationError(f"{name}() negative offset: {places}")
    return _wrapped(number, shift(number & MAX_UINT, min(places, 64)))


for _kind in (int, Uint):
    _function("math.bitNot", _kind, returns=_kind)(lambda number: _wrapped(number, ~number))
    for _name, _combine in (("And", operator.and_), ("Or", operator.or_), ("Xor", operator.xor)):
        _function(f"math.bit{_name}", _kind, _kind, returns=_kind)(partial(_bitwise, _combine))
    for _name, _shift in (("math.bitShiftLeft", operator.lshift), ("math.bitShiftRight", operator.rshift)):
        _function(_name, _kind, int, returns=_kind)(partial(_shifted, _name, _shift))
