"""`'%s'.format([...])`, as the specification has it and in the older edition that the apiserver runs."""

import math
import re
from decimal import Decimal
from typing import Any

from admission.base import limits
from admission.base.errors import EvaluationError
from admission.languages.cel.libraries.conversions import double_text, text_of_bytes
from admission.languages.cel.libraries.strings import ESCAPES
from admission.languages.cel.library import Cost, Library
from admission.languages.cel.meter import CHARACTERS_SHIFT, Meter
from admission.languages.cel.objects import Duration, Timestamp, Type, Uint, type_name
from admission.languages.cel.runtime import NUMBERS, check_depth, pairs

_CLAUSE = re.compile(r"%(?:\.([0-9]*))?(.?)", re.DOTALL)
_MAX_PRECISION = 1000
_ONLY = {
    "s": "string clause can only be used on strings, bools, bytes, ints, doubles, maps, lists, types, "
    "durations, and timestamps",
    "d": "decimal clause can only be used on integers",
    "f": "fixed-point clause can only be used on doubles",
    "e": "scientific clause can only be used on doubles",
    "b": "only integers and bools can be formatted as binary",
    "o": "octal clause can only be used on integers",
    "x": "only integers, byte buffers, and strings can be formatted as hex",
}
_SUPERSCRIPT = str.maketrans("0123456789-", "⁰¹²³⁴⁵⁶⁷⁸⁹⁻", "+")


def go_quoted(text: str) -> str:
    """Go's `%q`."""
    return f'"{"".join(map(_go_escaped, text))}"'


def _go_escaped(character: str) -> str:
    if (code := ord(character)) in ESCAPES:
        return ESCAPES[code]
    if character.isprintable():
        return character
    return f"\\x{code:02x}" if code < 0x80 else f"\\u{code:04x}" if code < 0x10000 else f"\\U{code:08x}"


def _refusal(verb: str, value: Any) -> EvaluationError:
    return EvaluationError(f"error during formatting: {_ONLY[verb.lower()]}, was given {type_name(value)}")


class _Formatter:
    key_separator = ": "

    def __init__(self, meter: Meter) -> None:
        self.meter = meter

    @classmethod
    def format(cls, meter: Meter, template: str, args: list[Any]) -> str:
        formatter, used, length = cls(meter), 0, len(template)

        def fill(clause: re.Match[str]) -> str:
            nonlocal used, length
            digits, verb = clause.groups()
            meter.charge(20)
            if clause[0] == "%%":
                return "%"
            if used >= len(args):
                raise EvaluationError(f"index {used} out of range")
            if not verb:
                raise EvaluationError("unexpected end of string")
            if verb not in _ONLY and verb != "X":
                raise EvaluationError(
                    f'could not parse formatting clause: unrecognized formatting clause "{verb}"'
                )
            if digits is not None and not (0 < len(digits) < 5 and int(digits) <= _MAX_PRECISION):
                raise EvaluationError(
                    f"could not parse formatting clause: give a precision of 0 to {_MAX_PRECISION}"
                )
            text = formatter.clause(verb, int(digits or 6), args[used])
            used, length = used + 1, length + len(text)
            meter.charge_text(len(text))
            limits.check_string_length(length)
            return text

        meter.charge_text(len(template))
        return _CLAUSE.sub(fill, template)

    def clause(self, verb: str, precision: int, value: Any) -> str:
        kind = type(value)
        if verb == "s":
            return self.text(value, 0)
        if verb in "fe" or (verb == "d" and kind is float):
            return self.real(verb, precision, value)
        if kind is int or kind is Uint or (kind is bool and verb == "b"):
            return format(int(value), verb)
        if verb in "xX" and kind in (str, bytes):
            digits: str = (value.encode() if kind is str else value).hex()
            return digits.upper() if verb == "X" else digits
        raise _refusal(verb, value)

    def real(self, verb: str, precision: int, value: Any) -> str:
        if type(value) not in NUMBERS:
            raise _refusal(verb, value)
        return (
            self.scalar(value) if verb == "d" or not math.isfinite(value) else f"{value:.{precision}{verb}}"
        )

    def text(self, value: Any, depth: int) -> str:
        check_depth(depth)
        if type(value) is list:
            parts = [self.text(item, depth + 1) for item in value]
            self.meter.charge_text(sum(map(len, parts)))
            text = f"[{', '.join(parts)}]"
        elif type(value) is dict:
            entries = sorted(
                (self.text(key, depth + 1), self.text(item, depth + 1)) for key, item in pairs(value)
            )
            self.meter.charge_text(sum(len(key) + len(item) for key, item in entries))
            text = f"{{{', '.join(map(self.key_separator.join, entries))}}}"
        else:
            text = self.nested(value) if depth else self.scalar(value)
        self.meter.charge(10 + (len(text) >> CHARACTERS_SHIFT))
        return text

    def nested(self, value: Any) -> str:
        return self.scalar(value)

    def scalar(self, value: Any) -> str:
        kind = type(value)
        if kind is bool or value is None:
            return "null" if value is None else str(value).lower()
        if kind is str or kind is int or kind is Uint:
            return str(value)
        if kind is float:
            return "NaN" if math.isnan(value) else f"{Decimal(repr(value)).normalize():f}"
        if kind is bytes:
            return text_of_bytes(value)
        if kind in (Timestamp, Duration, Type):
            return str(value.name if kind is Type else value.plain())
        raise _refusal("s", value)


class _ApiserverFormatter(_Formatter):
    """Writes the items of collections as CEL literals, and numbers as in American English."""

    key_separator = ":"

    def real(self, verb: str, precision: int, value: Any) -> str:
        if type(value) is not float or verb == "d":
            raise _refusal(verb, value)
        if not math.isfinite(value):
            return "NaN" if math.isnan(value) else "∞" if value > 0 else "-∞"
        if verb == "f":
            return f"{value:,.{precision}f}"
        mantissa, exponent = f"{value:e}".split("e")
        return f"{mantissa}\N{MULTIPLICATION SIGN}10{exponent.translate(_SUPERSCRIPT)}"

    def scalar(self, value: Any) -> str:
        return double_text(value) if type(value) is float else super().scalar(value)

    def nested(self, value: Any) -> str:
        kind, text = type(value), self.scalar(value)
        if kind is float:
            return f"{value:.6f}" if math.isfinite(value) else f'"{text}"'
        if kind is str or kind is bytes:
            self.meter.charge(len(text))
            return ("b" if kind is bytes else "") + go_quoted(text)
        return f'{kind.__name__.lower()}("{text}")' if kind in (Timestamp, Duration) else text


library, apiserver_library = Library(), Library()
library.method("format", str, list, returns=str, cost=Cost.OWN)(_Formatter.format)
apiserver_library.method("format", str, list, returns=str, cost=Cost.OWN)(_ApiserverFormatter.format)
