"""Shell-like patterns, and the question of whether two simple patterns can match the same text."""

import re
from typing import NamedTuple

from admission.languages.rego.builtins.regexes import literally, matches
from admission.languages.rego.builtins.registry import ARRAY, NULL, STRING, all_of, builtin, require
from admission.languages.rego.meter import charge_items, charge_text
from admission.languages.rego.values import Value

_GLOB_PIECE = re.compile(r"\*\*|\\.|\[(?:[^\]\\]|\\.)++\]|.", re.DOTALL)
_CLASS_PIECE = re.compile(r"\\?(.)(?:-\\?(.))?", re.DOTALL)
_SPECIAL = {ord(character): f"\\{character}" for character in "*?\\[]{}"}
_ATOM = re.compile(r"(\\.|\[(?:[^\]\\]|\\.)*+\]|[^\[\]*+\\])([*+]?)", re.DOTALL)


@builtin("glob.match", STRING, ARRAY | NULL, STRING)
def matches_glob(glob: str, delimiters: list[str] | None, text: str) -> Value:
    """`*` and `?` stop at a delimiter, and `**` does not. An empty array means a dot, and null none."""
    stops = [] if delimiters is None else all_of(delimiters, STRING) or ["."]
    require(all(len(stop) == 1 for stop in stops))
    one = f"[^{literally(''.join(stops))}]" if stops else "."
    wildcards = {"**": ".*", "*": f"{one}*", "?": one}
    charge_text(len(glob) * len(one))
    charge_items(len(glob))
    pieces, depth = [], 0
    for piece in _GLOB_PIECE.findall(glob):
        if piece == "{" or (depth and piece in ",}"):
            depth += {"{": 1, ",": 0, "}": -1}[piece]
            pieces.append({"{": "(?:", ",": "|", "}": ")"}[piece])
        elif piece[0] == "[":
            require(len(piece) > 1)
            ranges = (
                f"{literally(low)}-{literally(high)}" for low, high in _ranges(piece[1:-1].removeprefix("!"))
            )
            pieces.append(f"[{'^' * (piece[1] == '!')}{''.join(ranges)}]")
        else:
            pieces.append(wildcards.get(piece) or literally(piece[-1]))
    return matches(f"(?s)^{''.join(pieces)}{')' * depth}$", text)


def _ranges(text: str) -> list[tuple[str, str]]:
    return [(low, high or low) for low, high in _CLASS_PIECE.findall(text)]


@builtin("glob.quote_meta", STRING)
def quote_glob(text: str) -> str:
    charge_text(2 * len(text))
    return text.translate(_SPECIAL)


class _Atom(NamedTuple):
    ranges: list[tuple[str, str]]
    repeats: bool
    """Any number of times, none included."""


@builtin("regex.globs_match", STRING, STRING)
def can_both_match(left: str, right: str) -> bool:
    """Searches the pairs of places in the two patterns that one text, which is not empty, can reach."""
    first, second = _atoms(left), _atoms(right)
    seen, waiting = set(), [(0, 0, False)]
    while waiting:
        if (state := waiting.pop()) in seen:
            continue
        seen.add(state)
        here, there, has_text = state
        one, other = first[here : here + 1], second[there : there + 1]
        charge_items(1)
        if one and one[0].repeats:
            waiting.append((here + 1, there, has_text))
        if other and other[0].repeats:
            waiting.append((here, there + 1, has_text))
        if one and other and _overlap(one[0], other[0]):
            waiting.append((here + (not one[0].repeats), there + (not other[0].repeats), True))
    return (len(first), len(second), True) in seen


def _overlap(one: _Atom, other: _Atom) -> bool:
    charge_items(len(one.ranges) * len(other.ranges))
    return any(low <= end and start <= high for low, high in one.ranges for start, end in other.ranges)


def _atoms(pattern: str) -> list[_Atom]:
    charge_items(len(pattern))
    atoms, position = [], 0
    while position < len(pattern):
        if not (match := _ATOM.match(pattern, position)):
            raise ValueError("not a glob")
        text, mark = match.groups()
        ranges = [("\0", "\U0010ffff")] if text == "." else _ranges(text[1:-1] if text[0] == "[" else text)
        atoms += [_Atom(ranges, repeats) for repeats in {"": [False], "*": [True], "+": [False, True]}[mark]]
        position = match.end()
    return atoms
