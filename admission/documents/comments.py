"""Writes a changed document with the comments of the text that it came from."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import yaml

from admission.base.errors import PolicyError
from admission.documents.lines import line_of
from admission.documents.yaml import dump_value, load_value
from admission.values import Json, Path

_NAMING = ("name", "plugin", "policy")
"""The fields by which an item of a list is known after it has been moved and changed."""


def with_comments(value: Json, origin: str) -> str:
    """Each comment stays with its field. Those of an item that has left its list go with it."""
    plain = dump_value(value)
    if "#" not in origin:
        return plain
    try:
        old, starts = load_value(origin), dict(reversed(list(_starts(yaml.compose(origin, yaml.SafeLoader)))))
        comments = list(_comments(origin))
    except (yaml.YAMLError, PolicyError):
        return plain  # JSON that is not also YAML
    placed: dict[int, list[tuple[str, bool]]] = defaultdict(list)
    for line, text, follows in comments:
        start = max((n for n in starts if n <= line), default=0) if follows else _next(starts, line)
        if start is None:
            placed[plain.count("\n")].append((text, False))
        elif (path := _moved(starts.get(start, ()), old, value)) is not None:
            placed[line_of(plain, path) - 1].append((text, follows))
    # After the first line of a folded text, a comment would change the value.
    for may_follow in (True, False):
        with suppress(PolicyError):
            if load_value(text := "".join(_lines(plain, placed, may_follow))) == value:
                return text
    return plain


def _next(starts: dict[int, Path], line: int) -> int | None:
    return min((start for start in starts if start > line), default=None)


def _starts(node: Any, path: Path = ()) -> Iterator[tuple[int, Path]]:
    """The line on which each field and item begins, the outer ones first."""
    if isinstance(node, yaml.MappingNode):
        for key, child in node.value:
            yield key.start_mark.line, (*path, key.value)
            yield from _starts(child, (*path, key.value))
    elif isinstance(node, yaml.SequenceNode):
        for index, child in enumerate(node.value):
            yield child.start_mark.line, (*path, index)
            yield from _starts(child, (*path, index))


def _comments(text: str) -> Iterator[tuple[int, str, bool]]:
    """Each with its line, and whether it follows something there. They are what lies between the tokens."""
    end = line = 0
    for token in yaml.scan(text, yaml.SafeLoader):
        start = token.start_mark.index
        if getattr(token, "style", None) in ("|", ">"):
            start = text.find("\n", start)  # its first line may have a comment
        begins_a_line = end == 0 or text[end - 1] == "\n"
        for offset, gap in enumerate(text[end:start].split("\n")):
            if "#" in gap:
                yield line + offset, gap[gap.index("#") :].rstrip(), offset == 0 and not begins_a_line
        if token.end_mark.index > end:
            end, line = token.end_mark.index, token.end_mark.line


def _moved(path: Path, old: Json, new: Json) -> Path | None:
    if not path:
        return ()
    key, *rest = path
    if type(old) is list and type(key) is int and type(new) is list:
        if (index := _position(key, old, new)) is None:
            return None
        below = _moved(tuple(rest), old[key], new[index])
        return None if below is None else (index, *below)
    if type(old) is dict and type(new) is dict and key in old and key in new:
        below = _moved(tuple(rest), old[key], new[key])
        return None if below is None else (key, *below)
    return ()


def _position(index: int, old: list[Json], new: list[Json]) -> int | None:
    item = old[index]
    if item in new:
        return index if new[index : index + 1] == [item] else new.index(item)
    if type(item) is not dict:
        return None
    changed = [(n, one) for n, one in enumerate(new) if type(one) is dict and one not in old]
    for fields in (_NAMING, _NAMING[1:]):
        for position, one in changed:
            if all(one.get(field) == item.get(field) for field in fields):
                return position
    return None


def _lines(plain: str, placed: dict[int, list[tuple[str, bool]]], may_follow: bool) -> Iterator[str]:
    for number, line in enumerate(plain.split("\n")):
        indent, after = line[: len(line) - len(line.lstrip())], ""
        for text, follows in placed.get(number, ()):
            if follows and may_follow:
                after += f"  {text}"
            else:
                yield f"{indent}{text}\n"
        if number < plain.count("\n"):
            yield f"{line}{after}\n"
