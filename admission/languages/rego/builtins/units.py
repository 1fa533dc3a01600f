"""Amounts such as `500m` and `10GiB`. OPA reads them more loosely than Kubernetes reads a quantity."""

import re
from fractions import Fraction

from admission.languages.rego.builtins.registry import STRING, builtin, require
from admission.languages.rego.meter import charge
from admission.languages.rego.numbers import Number, bounded, exact, parse_number

_AMOUNT = re.compile(r"([+-]?[0-9.]++(?:[eE][+-]?[0-9]++)?)([A-Za-z]{0,3})")
_FACTORS = {
    "": 1,
    **{letter: 1000**power for power, letter in enumerate("kmgtpe", 1)},
    **{f"{letter}i": 1024**power for power, letter in enumerate("kmgtpe", 1)},
}
_PLACES = 10


def _split(text: str) -> tuple[Fraction, str]:
    charge(20)
    if not (match := _AMOUNT.fullmatch(text.replace('"', ""))):
        raise ValueError("not an amount")
    return Fraction(exact(parse_number(match[1]))), match[2]


@builtin("units.parse", STRING)
def parse(text: str) -> Number:
    """Only the case of `m` matters: it is a thousandth, and `M` a million."""
    number, unit = _split(text)
    require(unit.lower() in _FACTORS)
    amount = number / 1000 if unit == "m" else number * _FACTORS[unit.lower()]
    if amount.denominator == 1:
        return bounded(int(amount))
    units, decimals = divmod(int(abs(amount) * 10**_PLACES + Fraction(1, 2)), 10**_PLACES)
    return parse_number(f"{'-' * (amount < 0)}{units}.{decimals:0{_PLACES}}")


@builtin("units.parse_bytes", STRING)
def parse_bytes(text: str) -> int:
    number, unit = _split(text)
    prefix = unit.lower().removesuffix("b")
    require(prefix in _FACTORS and (prefix or not unit))
    return bounded(int(number * _FACTORS[prefix]))
