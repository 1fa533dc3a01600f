"""The syntax of labels, and node selectors written as `key=value,key=value`."""

import re

_NAME = re.compile(r"[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?")
_DNS_LABEL = re.compile(r"[a-z0-9]([-a-z0-9]*[a-z0-9])?")


def is_qualified_name(text: str) -> bool:
    """Whether the text can be a label's key: a name, with or without a DNS subdomain and a slash."""
    prefix, slash, name = text.rpartition("/")
    if slash and not (len(prefix) <= 253 and all(map(_DNS_LABEL.fullmatch, prefix.split(".")))):
        return False
    return bool(_NAME.fullmatch(name))


def is_label_value(text: str) -> bool:
    return not text or bool(_NAME.fullmatch(text))


def parse_pairs(text: str) -> dict[str, str]:
    """Of two pairs with one key, the last wins. Raises ValueError."""
    pairs = {}
    for pair in text.split(",") if text else ():
        key, equals, value = (part.strip() for part in pair.partition("="))
        if not (equals and is_qualified_name(key) and is_label_value(value)):
            raise ValueError(f"{pair.strip()[:80]!r} is not a label; write key=value, with commas between")
        pairs[key] = value
    return pairs
