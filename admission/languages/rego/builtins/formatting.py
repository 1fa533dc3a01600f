"""`sprintf` with Go's verbs and Go's complaints, and template strings."""

import math
import re
from dataclasses import dataclass
from decimal import Decimal

from admission.base.errors import EvaluationError
from admission.languages.rego.builtins.registry import ARRAY, STRING, builtin
from admission.languages.rego.meter import charge, charge_text
from admission.languages.rego.numbers import Written, shortest_text
from admission.languages.rego.printing import join, quote, show
from admission.languages.rego.values import Value, members

Argument = str | int | float

_DIRECTIVE = re.compile(
    r"%(?P<flags>[-+# 0]*+)(?:\[(?P<early>[^\]%]{0,9})\])?(?P<width>\*|[0-9]{0,7})"
    r"(?:\.(?P<precision>\*|[0-9]{0,7}))?(?:\[(?P<index>[^\]%]{0,9})\])?(?P<verb>.?)",
    re.DOTALL,
)
_MAX_WIDTH = 1_000_000
_PREFIXES = {"b": "0b", "o": "0", "x": "0x", "X": "0X"}


@dataclass(slots=True)
class _Style:
    flags: str
    width: int
    precision: int | None

    def padded(self, text: str, sign: str = "", may_fill: bool = True) -> str:
        if "-" in self.flags:
            return (sign + text).ljust(self.width)
        if "0" in self.flags and may_fill:
            return sign + text.rjust(self.width - len(sign), "0")
        return (sign + text).rjust(self.width)

    def sign(self, is_negative: bool) -> str:
        return "-" if is_negative else "+" if "+" in self.flags else " " if " " in self.flags else ""


@builtin("sprintf", STRING, ARRAY)
def sprintf(template: str, values: list[Value]) -> str:
    return _Printer([_argument(value) for value in values]).print(template)


def _argument(value: Value) -> Argument:
    """OPA hands Go a string, an integer or a float. Any other value becomes a string first."""
    kind = type(value)
    if kind is str or kind is int:
        return value  # type: ignore[no-any-return]
    if kind is float:
        return int(value) if value.is_integer() and abs(value) < 1e21 else float(value)
    return float(value) if kind is Written and math.isfinite(value) else show(value)


class _Printer:
    def __init__(self, args: list[Argument]) -> None:
        self.args = args
        self.next = 0
        self.is_reordered = False

    def print(self, template: str) -> str:
        pieces: list[str] = []
        done = 0
        for match in _DIRECTIVE.finditer(template):
            text = self._directive(match)
            charge(5, len(text))
            pieces += (template[done : match.start()], text)
            done = match.end()
        pieces.append(template[done:])
        if self.next < len(self.args) and not self.is_reordered:
            extra = [
                f"{_go_type(arg)}={_format(arg, 'v', _Style('', 0, None))}" for arg in self.args[self.next :]
            ]
            pieces.append(f"%!(EXTRA {join(', ', extra)})")
        return join("", pieces)

    def _take(self) -> Argument | None:
        if self.next >= len(self.args):
            return None
        self.next += 1
        return self.args[self.next - 1]

    def _directive(self, match: re.Match[str]) -> str:
        if match[0] in ("%v", "%s") and self.next < len(self.args) and type(self.args[self.next]) is str:
            return str(self._take())
        flags, verb, complaints = match["flags"], match["verb"], ""
        is_in_range = self._go_to(match["early"])
        if (width := self._size(match["width"])) is None:
            complaints, width = "%!(BADWIDTH)", 0
        precision = None if match["precision"] is None else self._size(match["precision"])
        if match["precision"] is not None and (precision is None or precision < 0):
            complaints, precision = complaints + "%!(BADPREC)", None
        is_in_range &= self._go_to(match["index"])
        if verb in ("", "%"):
            return complaints + (verb or "%!(NOVERB)")
        if not is_in_range or (arg := self._take()) is None:
            return f"{complaints}%!{verb}({'MISSING' if is_in_range else 'BADINDEX'})"
        charge_text(abs(width) + (precision or 0))
        return complaints + _format(arg, verb, _Style(flags + "-" * (width < 0), abs(width), precision))

    def _go_to(self, index: str | None) -> bool:
        if index is None:
            return True
        self.is_reordered = True
        if not (index.isascii() and index.isdigit() and 1 <= int(index) <= len(self.args)):
            return False
        self.next = int(index) - 1
        return True

    def _size(self, text: str) -> int | None:
        size = self._take() if text == "*" else int(text or 0)
        return size if isinstance(size, int) and abs(size) <= _MAX_WIDTH else None


def _go_type(arg: Argument) -> str:
    if isinstance(arg, int):
        return "int" if -(2**63) <= arg < 2**63 else "*big.Int"
    return "string" if isinstance(arg, str) else "float64"


def _format(arg: Argument, verb: str, style: _Style) -> str:
    if verb == "T":
        return style.padded(_go_type(arg))
    if verb == "v":
        verb = "q" if "#" in style.flags and isinstance(arg, str) else verb
        style = _Style(style.flags.replace("+", "").replace("#", ""), style.width, style.precision)
    if isinstance(arg, str):
        text = _string(arg, verb, style)
    elif isinstance(arg, int):
        text = _integer(arg, "d" if verb == "s" and _go_type(arg) != "int" else verb, style)
    else:
        text = _float(arg, verb, style)
    return f"%!{verb}({_go_type(arg)}={_format(arg, 'v', style)})" if text is None else text


def _string(text: str, verb: str, style: _Style) -> str | None:
    if verb in "xX":
        charge_text(3 * len(text))
        data = text.encode()[: style.precision]
        digits = "0x" * ("#" in style.flags) + (data.hex(" ") if " " in style.flags else data.hex())
        return style.padded(digits.upper() if verb == "X" else digits)
    text = text[: style.precision]
    if verb == "q":
        is_raw = "#" in style.flags and "`" not in text and text.replace("\t", "").isprintable()
        return style.padded(f"`{text}`" if is_raw else quote(text, only_ascii="+" in style.flags))
    return style.padded(text) if verb in "vs" else None


def _integer(number: int, verb: str, style: _Style) -> str | None:
    if verb in "cq":
        is_character = 0 <= number <= 0x10FFFF and not 0xD800 <= number <= 0xDFFF
        character = chr(number) if is_character else "\N{REPLACEMENT CHARACTER}"
        quoted = quote(character)[1:-1].replace('\\"', '"').replace("'", "\\'")
        return style.padded(character if verb == "c" else f"'{quoted}'")
    if verb == "U":
        return style.padded(f"U+{number % 2**64:04X}", may_fill=False)
    if verb not in "vdboOxX":
        return None
    digits = format(abs(number), {"v": "d", "O": "o"}.get(verb, verb))
    sign = style.sign(number < 0)
    if style.precision is not None:
        digits = digits.zfill(style.precision) if number or style.precision else ""
    elif "0" in style.flags and "-" not in style.flags:
        digits = digits.zfill(style.width - len(sign))
    prefix = "0o" if verb == "O" else _PREFIXES.get(verb, "") * ("#" in style.flags)
    return style.padded(prefix + digits, sign, may_fill=False)


def _float(number: float, verb: str, style: _Style) -> str | None:
    if verb not in "veEfFgG":
        return None
    if verb in "vgG" and style.precision is None:
        digits = shortest_text(Decimal(repr(abs(number))))
    else:
        precision = 6 if style.precision is None else style.precision
        digits = format(abs(number), f".{precision}{'g' if verb == 'v' else verb.lower()}")
    return style.padded(digits.upper() if verb in "EG" else digits, style.sign(repr(number)[0] == "-"))


@builtin("internal.template", ARRAY)
def fill_template(parts: list[Value]) -> str:
    """Each part is text, or the set of an expression's values."""
    return join("", [part if type(part) is str else _only_value(part) for part in parts])


def _only_value(values: Value) -> str:
    if len(values) > 1:
        raise EvaluationError("conflict: an expression in a template string has more than one value")
    value = next(iter(members(values)), "<undefined>")
    return value if type(value) is str else show(value)
