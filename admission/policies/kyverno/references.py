"""References such as `$(<=./../limits/memory)`, which repeat another value of the same pattern."""

import posixpath
import re
from collections.abc import Iterator

from admission.base.errors import PolicyError
from admission.languages.jmespath.text import to_text
from admission.values import Json, Path

_ANCHOR = re.compile(r"[+<=X^]?\((.+)\)")
_ESCAPE = r"\\(?=\$\(.[^ ]{0,1000}?\))"
_REFERENCE = re.compile(_ESCAPE + r"|\$\((?P<sign>[<>]=?|!)?(?P<target>\.{0,2}/[^ ]{0,1000}?)\)(?![/)])")


def without_anchors(path: Path) -> Path:
    return tuple(
        anchor[1] if isinstance(part, str) and (anchor := _ANCHOR.fullmatch(part)) else part for part in path
    )


def resolve_references(text: str, path: Path, document: Json) -> str:
    r"""The text at `path`, with references filled in and `\$(...)` unescaped.

    `$(NAME)` is no path, so it stays: it is how a container's arguments read its environment.
    """

    def fill(match: re.Match[str]) -> str:
        if match["target"] is None:
            return ""
        if text.endswith("\\", 0, match.start()):
            return match[0]
        target = posixpath.normpath(posixpath.join(_pointer(path), match["target"]))
        found = next((leaf for place, leaf in _leaves(document, ()) if _pointer(place) == target), None)
        if found is None:
            fix = "correct the path, or write \\$(...) to keep the text"
            raise PolicyError(f"the reference {match[0]} leads to no value", fix=fix)
        return (match["sign"] or "") + to_text(found)

    return _REFERENCE.sub(fill, text) if "$(" in text else text


def _pointer(path: Path) -> str:
    return "/" + "/".join(map(str, without_anchors(path)))


def _leaves(value: Json, path: Path) -> Iterator[tuple[Path, Json]]:
    if isinstance(value, dict | list):
        for key, child in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _leaves(child, (*path, key))
    else:
        yield path, value
