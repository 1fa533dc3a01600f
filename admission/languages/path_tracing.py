"""Follows an expression without running it, to find the paths of a request that it reads.

In place of a value, each part of the expression gives a `Source`, which says where that value comes from.
Handing a value on reads nothing, so a loop over the containers that tests each image reads only the images.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from admission.kube.read_paths import ANY, ITEM, Pattern, ReadPaths, parts_meet

_MAX_PIECES = 256
_MAX_LENGTH = 64


@dataclass(frozen=True, slots=True)
class Computed:
    """A value that is no part of the request. If it is text, it is known to begin like this."""

    beginning: str = ""
    is_whole: bool = False


class Piece(NamedTuple):
    inside: Pattern
    """Where it lies in the value, which the expression may have put together."""
    origin: Pattern | Computed


Source = frozenset[Piece]

COMPUTED: Source = frozenset({Piece((), Computed())})
EMPTY: Source = frozenset({Piece((), Computed("", True))})
"""A value that holds nothing: an empty text, list or map, or a literal that is no text."""


def request_at(*pattern: str) -> Source:
    return frozenset({Piece((), pattern)})


def literal(value: object) -> Source:
    return frozenset({Piece((), Computed(value, True))}) if type(value) is str else EMPTY


def either(sources: Iterable[Source]) -> Source:
    return frozenset().union(*sources)


class Tracer:
    """Gathers what the expressions of one rule do with their sources."""

    def __init__(self) -> None:
        self._values: set[Pattern] = set()
        self._present: set[Pattern] = set()
        self._written: set[Pattern] = set()

    def use(self, *sources: Source) -> Source:
        """Something is computed from the whole of these values."""
        for source in sources:
            self._values.update(_origins(source))
        return COMPUTED

    def glance(self, source: Source) -> Source:
        """Something is computed from a plain value, or from a list's or map's length and keys."""
        self.child(source, ANY)
        return COMPUTED

    def write(self, source: Source) -> None:
        self._written.update(_origins(source))

    def child(self, source: Source, *keys: str) -> Source:
        for key in keys:
            source = self._bounded(self._step(source, key))
        return source

    def items(self, source: Source) -> Source:
        return self.child(source, ITEM)

    def holding(self, key: str, source: Source) -> Source:
        """A new map with this value at the key or, for ITEM, a list of such values."""
        return frozenset(Piece((key, *inside), origin) for inside, origin in self._bounded(source))

    def paths(self) -> ReadPaths:
        """What is read of the object may be read of the old one: on DELETE, or to find an old violation."""
        values = _shortest(_with_old(self._values))
        implied = {
            pattern[:end] for pattern in (*self._values, *self._present) for end in range(len(pattern))
        }
        present = (one for one in _with_old(self._present - implied) if not _is_below(one, values))
        return ReadPaths(values, frozenset(present), _shortest(self._written))

    def _step(self, source: Source, key: str) -> Source:
        pieces = set()
        for inside, origin in source:
            if inside:
                if parts_meet(inside[0], key):
                    pieces.add(Piece(inside[1:], origin))
            elif not isinstance(origin, Computed):
                pieces.add(Piece((), (*origin, key)))
                self._present.add((*origin, key))
            elif not origin.is_whole:
                pieces |= COMPUTED
        return frozenset(pieces)

    def _bounded(self, source: Source) -> Source:
        """Variables that hold each other could double a source without end. A large one counts as read."""
        for inside, origin in source:
            if len(inside) > _MAX_LENGTH or (type(origin) is tuple and len(origin) > _MAX_LENGTH):
                return self.use(source)
        return source if len(source) <= _MAX_PIECES else self.use(source)


def _origins(source: Source) -> Iterable[Pattern]:
    return (origin for _, origin in source if not isinstance(origin, Computed))


def _with_old(patterns: set[Pattern]) -> set[Pattern]:
    return patterns | {("oldObject", *pattern[1:]) for pattern in patterns if pattern[:1] == ("object",)}


def _shortest(patterns: set[Pattern]) -> frozenset[Pattern]:
    return frozenset(one for one in patterns if not one or not _is_below(one[:-1], patterns))


def _is_below(pattern: Pattern, others: set[Pattern] | frozenset[Pattern]) -> bool:
    return any(pattern[:end] in others for end in range(len(pattern) + 1))
