"""Text from policies and manifests, made safe to show."""

import re

import orjson

from admission.values import Json

# Controls other than tab and newline, line separators, bidirectional overrides, and what XML cannot hold.
_UNSAFE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def visible(text: str) -> str:
    """A terminal would obey a control character, so each is shown as its JSON escape."""
    return _UNSAFE.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def single_line(text: str) -> str:
    """For names, which must not start a line of their own."""
    return visible(text).replace("\n", "\\n")


def indented(text: str, margin: str = "    ") -> str:
    return "\n".join(margin + line for line in visible(text).split("\n"))


def as_json(value: Json) -> str:
    """JSON leaves the controls above 0x7e as they are; escaped, they mean the same."""
    return visible(orjson.dumps(value, option=orjson.OPT_INDENT_2).decode())
