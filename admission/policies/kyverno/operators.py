"""The operators of conditions, with Kyverno's coercions. Sides that cannot be compared give false."""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from admission.base.duration import SECOND, try_duration
from admission.base.errors import PolicyError, suggest
from admission.base.semver import try_version
from admission.base.wildcard import has_wildcard, wildcard_match
from admission.kube.quantity import try_quantity
from admission.languages.jmespath.text import try_float
from admission.policies.kyverno.membership import Membership, legacy_in
from admission.policies.kyverno.scalars import Test
from admission.values import Json, same

_NUMBERS = (int, float)


@dataclass(frozen=True, slots=True)
class Operator:
    """`test(key, value)`. `specialise(value)` may give a faster test of keys against a constant value."""

    test: Callable[[Json, Json], bool]
    specialise: Callable[[Json], Test | None] = lambda value: None


def _nanoseconds(side: Json) -> int | None:
    """A number counts whole seconds."""
    if type(side) is str:
        return None if side == "0" else try_duration(side)
    return int(side) * SECOND if type(side) in _NUMBERS else None


def _durations(key: Json, value: Json) -> tuple[int, int] | None:
    if type(key) is not str and type(value) is not str:
        return None
    first = _nanoseconds(key)
    second = None if first is None else _nanoseconds(value)
    return None if first is None or second is None else (first, second)


def _number(side: Json) -> float | None:
    return try_float(side) if type(side) is str else side if type(side) in _NUMBERS else None


def _equality(key: Json, value: Json) -> bool | None:
    """None where Kyverno finds the sides neither equal nor unequal."""
    if key is None:
        return None
    if type(key) in _NUMBERS:
        return bool(key == _number(value))
    if type(key) is not str:
        return same(key, value)
    if durations := _durations(key, value):
        return durations[0] == durations[1]
    if type(value) is not str:
        return False
    if value and (quantity := try_quantity(key)) is not None:
        other = try_quantity(value)
        return None if other is None else quantity == other
    return wildcard_match(value, key)


def _is_quantity(side: Json) -> bool:
    return type(side) is str and try_quantity(side) is not None


def _equals(wanted: bool) -> Operator:
    def specialise(value: Json) -> Test | None:
        is_word = type(value) is str and try_duration(value) is None and try_quantity(value) is None
        if not is_word or has_wildcard(value) or try_float(value) is not None:
            return None
        if wanted:
            return partial(operator.eq, value)
        return lambda key: key is not None and key != value and not (value and _is_quantity(key))

    return Operator(lambda key, value: _equality(key, value) is wanted, specialise)


def _ordered(key: Json, value: Json) -> tuple[Any, Any] | None:
    """The sides as durations, quantities, numbers or versions: the first that suits both."""
    if durations := _durations(key, value):
        return durations
    are_text = type(key) is str and type(value) is str
    if are_text and (first := try_quantity(key)) and (second := try_quantity(value)):
        return first, second
    if (number := _number(key)) is not None:
        other = _number(value) if (pair := _durations(number, value)) is None else None
        return pair if other is None else (number, other)
    if are_text and (version := try_version(key)) and (other_version := try_version(value)):
        return version, other_version
    return None


def _ordering(holds: Callable[[Any, Any], bool]) -> Operator:
    return Operator(lambda key, value: (sides := _ordered(key, value)) is not None and holds(*sides))


def _duration_ordering(holds: Callable[[Any, Any], bool]) -> Operator:
    def test(key: Json, value: Json) -> bool:
        sides = [0 if side == "0" else _nanoseconds(side) for side in (key, value)]
        return None not in sides and holds(*sides)

    return Operator(test)


_ORDERINGS = {
    "GreaterThan": operator.gt,
    "GreaterThanOrEquals": operator.ge,
    "LessThan": operator.lt,
    "LessThanOrEquals": operator.le,
}
_MEMBERSHIPS = {
    "AnyIn": Membership(every=False, inside=True),
    "AllIn": Membership(every=True, inside=True),
    "AnyNotIn": Membership(every=False, inside=False),
    "AllNotIn": Membership(every=True, inside=False),
}
OPERATORS: dict[str, Operator] = {
    **dict.fromkeys(("Equals", "Equal"), _equals(True)),
    **dict.fromkeys(("NotEquals", "NotEqual"), _equals(False)),
    "In": Operator(lambda key, value: legacy_in(key, value) is True),
    "NotIn": Operator(lambda key, value: legacy_in(key, value) is False),
    **{name: Operator(membership.test, membership.specialise) for name, membership in _MEMBERSHIPS.items()},
    **{name: _ordering(holds) for name, holds in _ORDERINGS.items()},
    **{f"Duration{name}": _duration_ordering(holds) for name, holds in _ORDERINGS.items()},
}
_BY_FOLDED_NAME = {name.lower(): found for name, found in OPERATORS.items()}


def find_operator(name: str) -> Operator:
    if found := _BY_FOLDED_NAME.get(name.lower()):
        return found
    raise PolicyError(f"there is no operator {name!r}", fix=suggest(name, OPERATORS))
