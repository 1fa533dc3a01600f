"""Whether a result rests on a value that was redacted. It follows from the paths that each rule reads."""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from admission.cluster.queries import AnswerSource
from admission.engine.decide import decide
from admission.engine.decision import Decision, Result
from admission.engine.release import Planned, Release
from admission.kube.read_paths import ITEM, Pattern, ReadPaths, parts_meet
from admission.kube.review import Review
from admission.replay.calls import Call
from admission.rule import Mode, Status
from admission.spool.masking import MASK
from admission.spool.record import json_bytes
from admission.values import Json, Path, same

Masked = frozenset[Pattern]
"""Places in a request, with no position in a list, since a mutator may move the items."""

_EXTRA = frozenset({("userInfo", "extra")})


class Reader(NamedTuple):
    rule: str
    place: str


def masked_places(paths: Iterable[Sequence[str | int]]) -> Masked:
    return frozenset(tuple(part if isinstance(part, str) else ITEM for part in path) for path in paths)


def decide_watching(
    release: Release, review: Review, cluster: AnswerSource, call: Call
) -> tuple[str, Decision]:
    """A redacted place that the decision rests on, if any, and the decision."""
    decision, masked = decide(release, review, cluster), masked_places(call.record["redacted"])
    found = first_reader(release.plan(review.phase, review.route), decision, masked)
    return found.place if found else "", decision


def first_reader(rules: Iterable[Planned], decision: Decision, masked: Masked) -> Reader | None:
    """A rule with no result counts too: the value may be why it did not match."""
    for planned in rules if masked else ():
        step, rule = planned.step, planned.rule
        # Nearly every user has an `extra`. A plugin that declares no paths still says whether it minds users.
        places = masked if step.policy or rule.needs_user else masked - _EXTRA
        by_exceptions = (_first_read(one.paths, masked) for one in planned.exemptions)
        place = next(filter(None, by_exceptions), None)
        if not place and (_first_read(rule.paths, places) or _first_written(rule.paths, places)):
            result = next((r for r in decision.results if r.step is step and r.rule is rule), None)
            place = _rests_on(rule.paths, result, places)
        if place:
            return Reader("/".join(filter(None, (step.name, rule.name))), _spelt(place))
    return None


def may_be_same(first: Json, second: Json) -> bool:
    """Whether they differ only where one of them is masked."""
    if first is second or MASK in (first, second):
        return True
    if type(first) is dict and type(second) is dict:
        return first.keys() == second.keys() and all(may_be_same(first[key], second[key]) for key in first)
    if type(first) is list and type(second) is list:
        return len(first) == len(second) and all(map(may_be_same, first, second))
    return same(first, second)


def masks_in(value: Json) -> list[Path]:
    """Few answers have one, and searching the text is far quicker than walking a long list."""
    return list(_masks_below(value, ())) if MASK.encode() in json_bytes(value) else []


def _masks_below(value: Json, path: Path) -> Iterator[Path]:
    if type(value) in (dict, list):
        for key, item in value.items() if type(value) is dict else enumerate(value):
            yield from _masks_below(item, (*path, key))
    elif value == MASK:
        yield path


def _rests_on(paths: ReadPaths, result: Result | None, masked: Masked) -> Pattern | None:
    if result and result.lifted_by and result.status is Status.SKIP and not result.rule.relaxed:
        return None
    if place := _first_read(paths, masked):
        return place
    # What a mutator leaves is known whatever it overwrote. Only whether that was a change is not.
    if result and result.mode is not Mode.ENFORCE and result.patch:
        only_replaces = all(operation["op"] == "replace" for operation in result.patch)
        return _first_written(paths, masked) if only_replaces else None
    return None


@lru_cache(maxsize=4096)
def _first_read(paths: ReadPaths, masked: Masked) -> Pattern | None:
    return next((place for place in sorted(masked) if paths.can_reveal(place) or _merges(paths, place)), None)


@lru_cache(maxsize=4096)
def _first_written(paths: ReadPaths, masked: Masked) -> Pattern | None:
    return next((place for place in sorted(masked) if paths.depends_on(place)), None)


def _merges(paths: ReadPaths, place: Pattern) -> bool:
    """Whether a mutator writes into a masked map or list, or finds a list's item by a masked name."""
    shortest = len(place) if place[-1] == "name" else len(place) + 1
    return any(len(pattern) >= shortest and all(map(parts_meet, pattern, place)) for pattern in paths.written)


def _spelt(place: Pattern) -> str:
    return ".".join(place).replace(f".{ITEM}", ITEM)
