"""The sets extension: lists, taken without order or repeats."""

from collections.abc import Iterator
from typing import Any

from admission.languages.cel.library import Cost, Library
from admission.languages.cel.meter import Meter
from admission.languages.cel.operators import contains

library = Library()


def _found(meter: Meter, items: list[Any], wanted: list[Any]) -> Iterator[bool]:
    meter.charge(len(items) + len(wanted))
    strings = {item for item in items if type(item) is str}
    return (each in strings if type(each) is str else contains(meter, items, each) for each in wanted)


@library.function("sets.contains", list, list, returns=bool, cost=Cost.OWN)
def includes(meter: Meter, items: list[Any], wanted: list[Any]) -> bool:
    return all(_found(meter, items, wanted))


@library.function("sets.intersects", list, list, returns=bool, cost=Cost.OWN)
def intersects(meter: Meter, left: list[Any], right: list[Any]) -> bool:
    return any(_found(meter, left, right))


@library.function("sets.equivalent", list, list, returns=bool, cost=Cost.OWN)
def equivalent(meter: Meter, left: list[Any], right: list[Any]) -> bool:
    return includes(meter, left, right) and includes(meter, right, left)
