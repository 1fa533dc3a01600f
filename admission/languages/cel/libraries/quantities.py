"""Kubernetes' quantity library."""

import math
import re
from dataclasses import dataclass, field
from functools import lru_cache

from admission.base.errors import EvaluationError
from admission.kube.quantity import NANO, try_quantity
from admission.languages.cel.libraries.ordering import declare_ordering
from admission.languages.cel.library import Cost, Library
from admission.languages.cel.objects import MAX_INT, MIN_INT, Opaque

library = Library()

_SHAPE = "^([+-]?[0-9.]+)([eEinumkKMGTP]*[-+]?[0-9]*)$"
_PARTS = re.compile(r"[+-]?0*([0-9]*)(?:\.([0-9]*))?(.*)")
_POWERS = {"n": -9, "u": -6, "m": -3, "": 0, "k": 3, "M": 6, "G": 9, "T": 12, "P": 15, "E": 18}


@dataclass(frozen=True, slots=True)
class Amount(Opaque):
    """`rank` is in billionths. `whole` is whether Kubernetes holds it as an int64 with no decimal places."""

    rank: int
    whole: bool = field(compare=False)

    type_name = "kubernetes.Quantity"


def _held_whole(text: str) -> bool:
    """It goes by how the quantity is written: `1000m` and `1.0` are not integers, and `1.5k` is."""
    parts = _PARTS.fullmatch(text)
    assert parts is not None
    digits, decimals, suffix = parts.groups("")
    length = max(len(digits), 1) + len(decimals)
    if suffix.endswith("i"):
        return not decimals and length + 3 * "_KMGTPE".index(suffix[0]) <= 14
    power = _POWERS[suffix] if suffix in _POWERS else int(suffix[1:])
    return length <= 18 and power >= len(decimals)


@library.function("quantity", str, returns=Amount, pure=True, cost=Cost.SCAN)
@lru_cache(maxsize=1024)
def quantity(text: str) -> Amount:
    if (parsed := try_quantity(text)) is None:
        if re.match(_SHAPE, text[:100]):
            raise EvaluationError("unable to parse quantity's suffix")
        raise EvaluationError(f"quantities must match the regular expression '{_SHAPE}'")
    return Amount(parsed.nanos, _held_whole(text))


declare_ordering(library, Amount)
library.function("isQuantity", str, returns=bool)(lambda text: try_quantity(text) is not None)
for _declare in (library.function, library.method):
    _declare("sign", Amount, returns=int)(lambda amount: (amount.rank > 0) - (amount.rank < 0))


@library.method("isInteger", Amount, returns=bool)
def is_integer(amount: Amount) -> bool:
    return amount.whole and MIN_INT <= amount.rank // NANO <= MAX_INT


@library.method("asInteger", Amount, returns=int)
def as_integer(amount: Amount) -> int:
    if not is_integer(amount):
        raise EvaluationError("cannot convert value to integer")
    return amount.rank // NANO


@library.method("asApproximateFloat", Amount, returns=float)
def as_float(amount: Amount) -> float:
    try:
        return amount.rank / NANO
    except OverflowError:
        return math.inf if amount.rank > 0 else -math.inf


@library.method("add", Amount, (Amount, int), returns=Amount)
def plus(left: Amount, right: Amount | int, sign: int = 1) -> Amount:
    other = Amount(right * NANO, whole=True) if isinstance(right, int) else right
    return Amount(left.rank + sign * other.rank, left.whole and other.whole)


library.method("sub", Amount, (Amount, int), returns=Amount)(lambda left, right: plus(left, right, -1))
