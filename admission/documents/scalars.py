"""What an unquoted YAML scalar means to kubectl: YAML 1.1, with dates and 12:30 left as strings."""

import math
import re

from admission.values import Json


def _spellings(*words: str) -> list[str]:
    return [spelling for word in words for spelling in (word, word.capitalize(), word.upper())]


_WORDS: dict[str, bool | None] = {
    **dict.fromkeys(_spellings("y", "yes", "true", "on"), True),
    **dict.fromkeys(_spellings("n", "no", "false", "off"), False),
    **dict.fromkeys(_spellings("", "~", "null")),
}
_INTEGER = re.compile(r"[-+]?(0[xX][0-9a-fA-F]{1,32}|0[bB][01]{1,80}|0[oO][0-7]{1,32}|0|[1-9][0-9]{0,19})")
_OCTAL = re.compile(r"[-+]?0[0-7]{1,32}")
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
_NOT_FINITE = re.compile(r"[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN)")


def resolve(text: str) -> Json:
    """The value of a plain scalar. Infinity and NaN come back as floats, which JSON cannot hold."""
    if text in _WORDS:
        return _WORDS[text]
    if text[0] not in "0123456789+-.":
        return text
    digits = text.replace("_", "")
    base = 8 if _OCTAL.fullmatch(digits) else 0
    if (base or _INTEGER.fullmatch(digits)) and -(2**63) <= (whole := int(digits, base)) < 2**64:
        return whole
    if _FLOAT.fullmatch(digits) and math.isfinite(number := float(digits)):
        # kubectl passes YAML through JSON, where 1.0 is written as 1.
        return int(number) if number.is_integer() and abs(number) < 2**63 else number
    return math.nan if _NOT_FINITE.fullmatch(text) else text
