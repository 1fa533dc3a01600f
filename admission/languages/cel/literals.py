"""The values of number, string and bytes literals. Each function raises ValueError for a bad one."""

import math
import re

_ESCAPE = re.compile(
    r"\\(?:([0-3][0-7]{2})|[xX]([0-9a-fA-F]{2})|u([0-9a-fA-F]{4})|U([0-9a-fA-F]{8})|(.?))", re.S
)
_SIMPLE = dict(zip("abfnrtv\\'\"`?", "\a\b\f\n\r\t\v\\'\"`?", strict=True))
_MAX_DIGITS = 20


def integer(text: str) -> int:
    base = 16 if text[:2] in ("0x", "0X") else 10
    digits = text[2 if base == 16 else 0 :].lstrip("0") or "0"
    if len(digits) > _MAX_DIGITS:
        raise ValueError("this number does not fit in 64 bits")
    return int(digits, base)


def double(text: str) -> float:
    if math.isinf(value := float(text)):
        raise ValueError("this number does not fit in a double")
    return value


def quoted(text: str) -> str | bytes:
    body = text.lstrip("bBrR")
    prefix = text[: len(text) - len(body)].lower()
    width = 3 if body[:3] in ('"""', "'''") else 1
    body = body[width:-width].replace("\r\n", "\n").replace("\r", "\n")
    if "b" not in prefix:
        return body if "r" in prefix else _ESCAPE.sub(_character, body)
    if "r" in prefix:
        return body.encode()
    # Latin-1 maps each byte to the character of the same number, so one substitution serves both kinds.
    return _ESCAPE.sub(_byte, body.encode().decode("latin-1")).encode("latin-1")


def _character(match: re.Match[str]) -> str:
    octal, byte, short, long, simple = match.groups()
    if simple is not None:
        if simple not in _SIMPLE:
            raise ValueError(f"{match[0]} is not an escape sequence (for a backslash, write two)")
        return _SIMPLE[simple]
    code = int(octal, 8) if octal else int(byte or short or long, 16)
    if 0xD800 <= code <= 0xDFFF or code > 0x10FFFF:
        raise ValueError(f"{match[0]} is not a Unicode character")
    return chr(code)


def _byte(match: re.Match[str]) -> str:
    if match[3] or match[4]:
        raise ValueError(f"{match[0]} is not allowed in bytes")
    return _character(match)
