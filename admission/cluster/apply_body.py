"""The body of a server-side apply. The apiserver reads it as YAML 1.1, which misreads some JSON."""

import re

import orjson

from admission.values import Json

_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"(:?)')
_REFUSED_OR_A_LINE_BREAK = re.compile("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")
_LONGEST_PLAIN_KEY = 1000
"""Beyond 1,024 characters, YAML wants a key announced by a question mark."""


def apply_body(value: Json) -> bytes:
    """Other characters stay as they are: YAML refuses JSON's escapes for those beyond U+FFFF."""
    text = _REFUSED_OR_A_LINE_BREAK.sub(lambda found: f"\\u{ord(found[0]):04x}", orjson.dumps(value).decode())
    return _STRING.sub(_with_long_key_announced, text).encode()


def _with_long_key_announced(string: re.Match[str]) -> str:
    return f"? {string[0]} " if string[1] and len(string[0]) > _LONGEST_PLAIN_KEY else string[0]
