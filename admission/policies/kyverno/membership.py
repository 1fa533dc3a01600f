"""The `In` family of operators. Items compare as text, and a wildcard on either side matches the other."""

import re
from dataclasses import dataclass

from admission.base.errors import LimitExceeded
from admission.base.limits import check_turn, current_turn, parsed_size
from admission.base.wildcard import Predicate, has_wildcard, wildcard_match
from admission.languages.jmespath.text import format_number, from_json
from admission.policies.kyverno.scalars import BOUND, Test, compile_scalar
from admission.values import Json

MAX_WILDCARD_COMPARISONS = 1_000_000

_RANGE = re.compile(f"{BOUND}-{BOUND}")
_SCALARS = (str, int, float, bool)


def _spell(item: Json) -> str:
    """As Go prints a value."""
    if type(item) is str:
        return item
    if type(item) is list:
        return f"[{' '.join(map(_spell, item))}]"
    if isinstance(item, dict):
        return f"map[{' '.join(f'{key}:{_spell(item[key])}' for key in sorted(item))}]"
    return "<nil>" if item is None else str(item).lower() if type(item) is bool else format_number(item)


def _finder(items: list[Json]) -> Predicate:
    """Whether a key is among the items. Make one for each comparison of lists, as it counts its work."""
    exact = frozenset(map(_spell, items))
    loose = [item for item in exact if "*" in item or "?" in item]
    work = 0

    def find(key: str) -> bool:
        nonlocal work
        if key in exact:
            return True
        check_turn()
        reverse = exact if has_wildcard(key) else ()
        work += len(loose) + len(reverse)
        if work > MAX_WILDCARD_COMPARISONS:
            raise LimitExceeded(
                f"a condition went past the limit of {MAX_WILDCARD_COMPARISONS:,} comparisons"
            )
        return any(wildcard_match(item, key) for item in loose) or any(
            wildcard_match(key, item) for item in reverse
        )

    return find


def _listed(text: str, plain: list[str] | None) -> list[str] | None:
    """The strings of a JSON list. `plain` for text that is not JSON, and None for any other JSON."""
    if turn := current_turn():
        turn.spend(parsed_size(text))
    try:
        items = from_json(text)
    except ValueError:
        return plain
    if items is None or (type(items) is list and all(item is None or type(item) is str for item in items)):
        return [item or "" for item in items or ()]
    return None


@dataclass(frozen=True, slots=True)
class Membership:
    """Whether any or `every` key is `inside` the value, or outside it."""

    every: bool
    inside: bool

    def test(self, key: Json, value: Json) -> bool:
        if type(key) is list:
            return self._test_list([_spell(item) for item in key], value)
        if type(key) not in _SCALARS:
            return False
        text = _spell(key)
        if type(value) is list:
            return (text in value or _finder(value)(text)) is self.inside
        if type(value) is not str:
            return False
        if wildcard_match(value, text):
            return self.inside
        if _RANGE.fullmatch(value):
            return compile_scalar(value)(text) is self.inside
        items = _listed(value, [value])
        return items is not None and (text in items) is self.inside

    def _test_list(self, keys: list[str], value: Json) -> bool:
        quantifier = all if self.every else any
        if type(value) is str:
            if keys == [value]:
                return self.inside
            if _RANGE.fullmatch(value):
                if not self.every and not self.inside:
                    return any(map(compile_scalar(value.replace("-", "!-", 1)), keys))
                return quantifier(compile_scalar(value)(key) is self.inside for key in keys)
            value = _listed(value, [value])
        elif type(value) in _SCALARS and not self.every:
            value = [value]
        if type(value) is not list:
            return False
        find = _finder(value)
        return quantifier(find(key) is self.inside for key in keys)

    def specialise(self, value: Json) -> Test | None:
        """For a list without wildcards, keys without them need only a set."""
        if type(value) is not list or any(map(has_wildcard, exact := frozenset(map(_spell, value)))):
            return None
        every, inside, general = self.every, self.inside, self.test
        by_sets = exact.issuperset if every == inside else exact.isdisjoint

        def test(key: Json) -> bool:
            if type(key) is str:
                if "*" not in key and "?" not in key:
                    return (key in exact) is inside
            elif type(key) is list:
                try:
                    text = "".join(key)
                except TypeError:
                    return general(key, value)
                if "*" not in text and "?" not in text:
                    return by_sets(key) is every
            return general(key, value)

        return test


def legacy_in(key: Json, value: Json) -> bool | None:
    """`In`, whose opposite is `NotIn`. None where neither holds. A list of keys gets no wildcards."""
    if type(key) is list:
        keys = [_spell(item) for item in key]
        if type(value) is str and keys == [value]:
            return True
        items = _listed(value, None) if type(value) is str else value
        if type(items) is not list or any(type(item) is not str for item in items):
            return None
        return set(items).issuperset(keys)
    if type(key) not in _SCALARS or type(value) not in (str, list):
        return None
    text = _spell(key)
    if type(value) is list:
        return _finder(value)(text)
    if wildcard_match(value, text):
        return True
    items = _listed(value, None)
    return None if items is None else text in items
