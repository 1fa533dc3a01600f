"""What rules demand of an object, as data, so that one walk over the object can test it for all of them."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import NamedTuple

from admission.values import Json

EACH = None
"""In a path: every item of a list."""

DemandPath = tuple[str | None, ...]
Test = Callable[[Json], bool]
Walk = Callable[[Json], int]
"""Gives the bits of the demands that a value does not meet."""


class Demand(NamedTuple):
    """Each value at the path passes the test. With no test, the path's last key is set.

    Any other key may be missing. What is set on the way must be a map, or for EACH a list.
    """

    path: DemandPath
    test: Test | None = None


def compile_walk(demands: Iterable[tuple[Demand, int]]) -> Walk:
    """Each demand comes with its bit, which several may share."""
    tests: dict[Test, int] = defaultdict(int)
    required: dict[str, int] = defaultdict(int)
    below: dict[str | None, list[tuple[Demand, int]]] = defaultdict(list)
    in_map = in_list = 0
    for (path, test), bit in demands:
        if not path:
            assert test
            tests[test] |= bit
        elif path[0] is EACH:
            in_list |= bit
            below[EACH].append((Demand(path[1:], test), bit))
        else:
            in_map |= bit
            if test is None and len(path) == 1:
                required[path[0]] |= bit
            else:
                below[path[0]].append((Demand(path[1:], test), bit))
    walks = [_leaf(test, bits) for test, bits in tests.items()]
    if in_list:
        walks.append(_list(compile_walk(below[EACH]), in_list))
    if in_map:
        fields = [(key, compile_walk(inner)) for key, inner in below.items() if key is not EACH]
        walks.append(_map(fields, [*required.items()], in_map))
    return walks[0] if len(walks) == 1 else _all(walks)


def _leaf(test: Test, bits: int) -> Walk:
    return lambda value: 0 if test(value) else bits


def _list(each: Walk, bits: int) -> Walk:
    def walk(value: Json) -> int:
        if type(value) is not list:
            return bits
        unmet = 0
        for item in value:
            unmet |= each(item)
        return unmet

    return walk


def _map(fields: list[tuple[str, Walk]], required: list[tuple[str, int]], bits: int) -> Walk:
    def walk(value: Json) -> int:
        if type(value) is not dict:
            return bits
        unmet = 0
        for key, below in fields:
            if key in value:
                unmet |= below(value[key])
        for key, missing in required:
            if key not in value:
                unmet |= missing
        return unmet

    return walk


def _all(walks: list[Walk]) -> Walk:
    def walk(value: Json) -> int:
        unmet = 0
        for one in walks:
            unmet |= one(value)
        return unmet

    return walk
