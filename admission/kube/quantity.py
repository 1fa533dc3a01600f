"""Kubernetes resource quantities, such as `500m` and `2Gi`, held exactly."""

import math
import re
from dataclasses import dataclass, field
from fractions import Fraction
from functools import lru_cache
from typing import Literal, TypeAlias

Format: TypeAlias = Literal["DecimalSI", "BinarySI", "DecimalExponent"]

NANO = 10**9
MAX_EXPONENT = 1000
MAX_TEXT_LENGTH = 1000

_MAX_BINARY = (2**63 - 1) * NANO
_BINARY_SUFFIXES = ("", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei")
_EXPONENTS = {"n": -9, "u": -6, "m": -3, "": 0, "k": 3, "M": 6, "G": 9, "T": 12, "P": 15, "E": 18}
_DECIMAL_SUFFIXES = {exponent: suffix for suffix, exponent in _EXPONENTS.items()}
# Kubernetes reads a missing number as zero, so `.` and `Mi` are quantities.
_SYNTAX = re.compile(r"([+-]?)([0-9]*)(?:\.([0-9]*))?(?:([KMGTPE]i)|[eE]([+-]?[0-9]+)|([numkMGTPE]?))")


@dataclass(frozen=True, slots=True, order=True)
class Quantity:
    """An amount in billionths. The format decides how it prints, and has no part in comparisons."""

    nanos: int
    format: Format = field(default="DecimalSI", compare=False)

    @classmethod
    def of(cls, amount: int | Fraction, format: Format = "DecimalSI") -> "Quantity":
        """Rounds away from zero to a billionth, so that asking for some never gives none."""
        nanos = math.ceil(abs(Fraction(amount)) * NANO)
        return cls(-nanos if amount < 0 else nanos, format)

    @property
    def amount(self) -> Fraction:
        return Fraction(self.nanos, NANO)

    def value(self) -> int:
        """Whole units, rounded away from zero."""
        return self._rounded(NANO)

    def milli_value(self) -> int:
        """Thousandths, rounded away from zero."""
        return self._rounded(NANO // 1000)

    def _rounded(self, unit: int) -> int:
        return self.nanos // unit if self.nanos < 0 else -(-self.nanos // unit)

    def __add__(self, other: "Quantity") -> "Quantity":
        return Quantity(self.nanos + other.nanos, self.format if self.nanos else other.format)

    def __sub__(self, other: "Quantity") -> "Quantity":
        return self + -other

    def __neg__(self) -> "Quantity":
        return Quantity(-self.nanos, self.format)

    def __str__(self) -> str:
        """The canonical text, as the API server stores it."""
        if not self.nanos:
            return "0"
        if self.format == "BinarySI" and not self.nanos % NANO and abs(self.nanos) >= 1024 * NANO:
            number, power = self.nanos // NANO, 0
            while not number % 1024 and power < len(_BINARY_SUFFIXES) - 1:
                number, power = number // 1024, power + 1
            return f"{number}{_BINARY_SUFFIXES[power]}"
        number, exponent = self.nanos, -9
        while not number % 1000:
            number, exponent = number // 1000, exponent + 3
        if exponent and (self.format == "DecimalExponent" or exponent not in _DECIMAL_SUFFIXES):
            return f"{number}e{exponent}"
        return f"{number}{_DECIMAL_SUFFIXES[exponent]}"


def parse_quantity(text: str) -> Quantity:
    """Raises ValueError for text that is not a quantity."""
    quantity = try_quantity(text)
    if quantity is None:
        raise ValueError(f"{text[:80]!r} is not a quantity such as 500m, 2 or 1Gi")
    return quantity


def try_quantity(text: str) -> Quantity | None:
    """None for text that is not a quantity, or whose length or exponent is past the limit."""
    return _parse(text) if 0 < len(text) <= MAX_TEXT_LENGTH else None


@lru_cache(maxsize=4096)
def _parse(text: str) -> Quantity | None:
    match = _SYNTAX.fullmatch(text)
    if match is None:
        return None
    sign, whole, decimals, binary, exponent, suffix = match.groups("")
    number = Fraction(int(f"{sign}0{whole}{decimals}"), 10 ** len(decimals))
    if binary:
        nanos = Quantity.of(number * 1024 ** _BINARY_SUFFIXES.index(binary)).nanos
        capped = max(-_MAX_BINARY, min(nanos, _MAX_BINARY))
        return Quantity(capped, "DecimalSI" if 0 < abs(nanos) < NANO else "BinarySI")
    power = int(exponent) if exponent else _EXPONENTS[suffix]
    if abs(power) > MAX_EXPONENT:
        return None
    return Quantity.of(number * Fraction(10) ** power, "DecimalExponent" if exponent else "DecimalSI")
