"""`random`: a string that a regular expression matches, such as `[a-z0-9]{8}`."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from hashlib import shake_256
from itertools import count

from admission.base.caching import cache_short
from admission.base.limits import check_string_length
from admission.base.regex import compile_regex
from admission.languages.jmespath.functions.registry import STRING, function
from admission.languages.jmespath.runtime import Surroundings

_OPEN_ENDED_REPEATS = 32
_MAX_GROUP_DEPTH = 50
_PRINTABLE = [chr(code) for code in range(0x20, 0x7F)]
_TOKEN = re.compile(
    r"(?P<repeat>[*+?]|\{[0-9]+(?:,[0-9]*)?\})\??"
    r"|(?P<nothing>[$^]|\\[AbBz]|\(\?[-a-zA-Z]*\))"
    r"|(?P<open>\((?:\?P?<\w+>|\?[-a-zA-Z]*:)?)"
    r"|\[\^?\]?(?:\[:\^?[a-z]+:\]|\\.|[^\]\\])*\]|\\[pPx]\{[^}]*\}|\\x..|\\[pP].|\\.|.",
    re.DOTALL,
)
_REPEATS = {"*": "0,", "+": "1,", "?": "0,1"}


@dataclass(frozen=True, slots=True)
class _Choice:
    """One of the options, between `least` and `most` times. An option is a character or a sequence."""

    options: "list[str] | list[list[_Choice]]"
    least: int = 1
    most: int = 1


@cache_short(maxsize=256)
def _plan(pattern: str) -> _Choice:
    if not pattern:
        raise ValueError("the pattern is empty")
    compile_regex(pattern)
    groups: list[list[list[_Choice]]] = [[[]]]
    for token in _TOKEN.finditer(pattern):
        sequence = groups[-1][-1]
        if token["open"]:
            if len(groups) > _MAX_GROUP_DEPTH:
                raise ValueError(f"the pattern nests deeper than the limit of {_MAX_GROUP_DEPTH} groups")
            groups.append([[]])
        elif token[0] == ")" and len(groups) > 1:
            closed = _Choice(groups.pop())
            groups[-1][-1].append(closed)
        elif token[0] == "|":
            groups[-1].append([])
        elif token["repeat"] and sequence:
            least, comma, most = _REPEATS.get(token["repeat"], token["repeat"].strip("{}")).partition(",")
            top = int(most) if most else int(least) + (_OPEN_ENDED_REPEATS if comma else 0)
            sequence[-1] = replace(sequence[-1], least=int(least), most=top)
        else:
            sequence.append(_Choice([""] if token["nothing"] else _characters(token[0])))
    return _Choice(groups[0])


def _characters(atom: str) -> list[str]:
    if len(atom) == 1 and atom != ".":
        return [atom]
    matches = compile_regex(atom).fullmatch
    found = list(filter(matches, _PRINTABLE)) or list(filter(matches, sorted({*atom, "\t", "\n", "\r"})))
    if not found:
        raise ValueError(f"{atom} matches no printable ASCII character")
    return found


def _numbers(door: Surroundings) -> Iterator[int]:
    """The results may be passwords, so one short draw from the door is stretched by a secure hash."""
    seed = door.random(32)
    for block in count():
        door.deadline.spend(512)
        data = shake_256(seed + block.to_bytes(8)).digest(512)
        yield from (int.from_bytes(data[start : start + 8]) for start in range(0, len(data), 8))


def _generate(choice: _Choice, numbers: Iterator[int], output: list[str]) -> None:
    for _ in range(choice.least + next(numbers) % (choice.most - choice.least + 1)):
        option = choice.options[next(numbers) % len(choice.options)]
        if isinstance(option, str):
            output.append(option)
        else:
            for part in option:
                _generate(part, numbers, output)
    check_string_length(len(output))


@function("random", STRING, uses_door=True, check_first=_plan)
def random_text(door: Surroundings, pattern: str) -> str:
    output: list[str] = []
    _generate(_plan(pattern), _numbers(door), output)
    return "".join(output)
