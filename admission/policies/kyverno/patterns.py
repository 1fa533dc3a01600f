"""`validate.pattern`, compiled to closures that allocate only when a value does not pass.

    check = compile_pattern({"spec": {"containers": [{"image": "!*:latest"}]}})
    if (mismatch := check(pod)) is not None:
        mismatch.outcome, mismatch.path, mismatch.kyverno_path, mismatch.cause()

Like Kyverno, a check stops at the first mismatch, so the order in which fields are tried decides between
fail and skip as well as the path.
"""

from collections.abc import Callable, Iterable
from typing import NamedTuple, TypeAlias

from admission.errors import PolicyError
from admission.policies.kyverno.anchors import Anchor, parse_key
from admission.policies.kyverno.mismatch import ABSENT, Mismatch
from admission.policies.kyverno.scalars import compile_scalar
from admission.values import Json, JsonObject, Path
from admission.wildcard import compile_wildcard, has_wildcard

Check: TypeAlias = Callable[[Json], Mismatch | None]

_CONDITIONS = (Anchor.CONDITIONAL, Anchor.GLOBAL)
_TRIED_FIRST = (Anchor.CONDITIONAL, Anchor.EQUALITY, Anchor.EXISTENCE, Anchor.NEGATION)
_TRACKED = (Anchor.CONDITIONAL, Anchor.EXISTENCE)


def compile_pattern(pattern: Json) -> Check:
    """A function that gives None for a value that passes. Any JSON compiles: see `check_pattern`."""
    compiler = _Compiler()
    check = compiler.node(pattern)
    if not compiler.tracked:
        return check

    def classified(value: Json) -> Mismatch | None:
        mismatch = check(value)
        if mismatch is not None and mismatch.outcome == "fail" and not mismatch.forbidden:
            # Kyverno reports an error if a conditional or existence anchor never met its field on the
            # way. Walking again to learn that keeps the bookkeeping off the passing path.
            met: dict[str, bool] = {}
            _Compiler(met).node(pattern)(value)
            if not all(met.values()):
                mismatch.outcome = "error"
        return mismatch

    return classified


def check_pattern(pattern: Json, path: Path = ()) -> None:
    """Raises PolicyError, with a path inside the pattern, for anchors that Kyverno refuses on save."""
    if isinstance(pattern, list):
        for index, item in enumerate(pattern):
            check_pattern(item, (*path, index))
    elif isinstance(pattern, dict):
        for key, value in pattern.items():
            anchor, name = parse_key(key)
            if anchor is Anchor.ADD_IF_ABSENT:
                fix = f"use {name} to require the field, or =({name}) to check it where it is set"
                raise PolicyError("the anchor +() works only in mutations", fix=fix, path=(*path, key))
            if anchor is Anchor.EXISTENCE and not (isinstance(value, list) and value):
                fix = "list the patterns that some item must match"
                raise PolicyError("the anchor ^() needs a list of patterns", fix=fix, path=(*path, key))
            check_pattern(value, (*path, key))


class _Field(NamedTuple):
    name: str
    check: Check
    if_absent: Check | None
    """Called with None. Where it is None, the field may be absent."""


class _Compiler:
    """The counters tell a map what lies below each of its fields, with no second walk."""

    def __init__(self, met: dict[str, bool] | None = None) -> None:
        self.met = met
        self.anchors = 0
        self.conditions = 0
        self.tracked = False

    def node(self, pattern: Json, parent: str = "", name: str = "") -> Check:
        if type(pattern) is dict:
            return self.map(pattern, name, parent == "metadata" and name in ("labels", "annotations"))
        if type(pattern) is not list:
            return _leaf(pattern)
        if not pattern:
            return lambda value: Mismatch("nothing, since the pattern is an empty list", value)
        if type(pattern[0]) is dict:
            return _every_item(self.node(pattern[0]))
        if type(pattern[0]) is list:
            return _by_position([self.node(item) for item in pattern])
        leaf = _leaf(pattern[0])
        return lambda value: leaf(value) if type(value) is list else Mismatch("a list", value)

    def map(self, pattern: JsonObject, own_name: str, wildcard_keys: bool) -> Check:
        first: list[_Field] = []
        rest: list[_Field] = []
        wild: dict[_Field, bool] = {}
        tracked: dict[str, str] = {}
        first_may_skip = False
        for key in sorted(pattern):
            anchor, name = parse_key(key)
            if anchor is Anchor.ADD_IF_ABSENT:
                anchor, name = None, key
            anchors, conditions = self.anchors, self.conditions
            field = self.field(anchor, name, pattern[key], own_name)
            if anchor in _TRIED_FIRST:
                first.append(field)
                first_may_skip |= self.conditions > conditions
            else:
                rest.insert(0 if self.anchors > anchors else len(rest), field)
            if anchor in _TRACKED:
                tracked[key] = name
                self.tracked = True
            if wildcard_keys and has_wildcard(name):
                wild[field] = anchor in _CONDITIONS

        if wild or (first_may_skip and len(first) > 1):
            steps = [_wildcard_field(f, wild[f]) if f in wild else _fields([f]) for f in (*first, *rest)]
            check = _in_two_rounds(steps[: len(first)], steps[len(first) :])
        else:
            check = _fields(first + rest)
        return _recording(check, tracked, wildcard_keys, self.met) if self.met is not None else check

    def field(self, anchor: Anchor | None, name: str, pattern: Json, parent: str) -> _Field:
        if anchor is None:
            check = _is_set if pattern == "*" else self.node(pattern, parent, name)
            return _Field(name, check, _as_absent(check))
        self.anchors += 1
        if anchor is Anchor.NEGATION:
            return _Field(name, _forbidden, None)
        if anchor is Anchor.EXISTENCE:
            return _Field(name, self.some_item(pattern), None)
        check = self.node(pattern, parent, name)
        if anchor is Anchor.EQUALITY:
            return _Field(name, check, None)
        self.conditions += 1
        return _Field(name, _as_condition(check), _unmet if anchor is Anchor.CONDITIONAL else None)

    def some_item(self, patterns: Json) -> Check:
        if type(patterns) is not list or any(type(pattern) is not dict for pattern in patterns):
            return lambda value: Mismatch("nothing, since the anchor ^() needs a list of maps", value)
        checks = [self.node(pattern) for pattern in patterns]

        def check(value: Json) -> Mismatch | None:
            if type(value) is not list:
                return Mismatch("a list", value)
            for wanted in checks:
                if None not in map(wanted, value):
                    return Mismatch("at least one item that matches the pattern", value)
            return None

        return check


def _leaf(pattern: Json) -> Check:
    test = compile_scalar(pattern)

    def check(value: Json) -> Mismatch | None:
        if test(value):
            return None
        if type(value) is not list:
            return Mismatch("", value, leaf=pattern)
        for index, item in enumerate(value):
            if not test(item):
                return Mismatch("", item, path=(index,), leaf=pattern, reported_at_parent=True)
        return None

    return check


def _is_set(value: Json) -> Mismatch | None:
    return Mismatch("a value", value, reported_at_parent=True) if value is None else None


def _forbidden(value: Json) -> Mismatch:
    return Mismatch("no such field", value, forbidden=True)


def _unmet(_: Json) -> Mismatch:
    return Mismatch("a value", ABSENT, "skip")


def _as_absent(check: Check) -> Check:
    def absent(_: Json) -> Mismatch | None:
        if (mismatch := check(None)) is not None:
            mismatch.found = ABSENT
        return mismatch

    return absent


def _as_condition(check: Check) -> Check:
    def condition(value: Json) -> Mismatch | None:
        if (mismatch := check(value)) is not None:
            mismatch.outcome = "skip"
        return mismatch

    return condition


def _fields(fields: list[_Field]) -> Check:
    # The interpreter unpacks plain tuples faster than named ones.
    plain = [(field.name, field.check, field.if_absent) for field in fields]

    def check(value: Json) -> Mismatch | None:
        if type(value) is not dict:
            return Mismatch("a map", value)
        for name, present, absent in plain:
            if name in value:
                if (mismatch := present(value[name])) is not None:
                    return mismatch.under(name)
            elif absent is not None and (mismatch := absent(None)) is not None:
                return mismatch.under(name)
        return None

    return check


def _wildcard_field(field: _Field, is_condition: bool) -> Check:
    """Kyverno tries one matching key, picked at random. Here all must pass, or for a condition any."""
    matches, unmatched = compile_wildcard(field.name), _fields([field])

    def check(value: Json) -> Mismatch | None:
        found, mismatch = False, None
        for key in value:
            if matches(key):
                found, mismatch = True, field.check(value[key])
                if mismatch is not None:
                    mismatch.under(key)
                if (mismatch is None) == is_condition:
                    break
        return mismatch if found else unmatched(value)

    return check


def _unless_all_skip(results: Iterable[Mismatch | None]) -> Mismatch | None:
    """The first failure; else a skip if nothing passed."""
    skipped, passed = None, False
    for mismatch in results:
        if mismatch is None:
            passed = True
        elif mismatch.outcome != "skip":
            return mismatch
        else:
            skipped = skipped or mismatch
    return None if passed else skipped


def _in_two_rounds(anchored: list[Check], others: list[Check]) -> Check:
    def check(value: Json) -> Mismatch | None:
        if type(value) is not dict:
            return Mismatch("a map", value)
        if (mismatch := _unless_all_skip(step(value) for step in anchored)) is not None:
            return mismatch
        for step in others:
            if (mismatch := step(value)) is not None:
                return mismatch
        return None

    return check


def _every_item(item_check: Check) -> Check:
    def check(value: Json) -> Mismatch | None:
        if type(value) is not list:
            return Mismatch("a list", value)
        skipped, passed, index = None, False, 0
        for item in value:
            if (mismatch := item_check(item)) is None:
                passed = True
            elif mismatch.outcome != "skip":
                return mismatch.under(index)
            elif skipped is None:
                skipped = mismatch.under(index)
            index += 1  # noqa: SIM113 - enumerate costs as much as checking an item
        return None if passed else skipped

    return check


def _by_position(checks: list[Check]) -> Check:
    def check(value: Json) -> Mismatch | None:
        if type(value) is not list:
            return Mismatch("a list", value)
        if len(value) < len(checks):
            return Mismatch(f"at least {len(checks)} items", value, "error")
        results = (item_check(item) for item_check, item in zip(checks, value, strict=False))
        return _unless_all_skip(result and result.under(index) for index, result in enumerate(results))

    return check


def _recording(check: Check, tracked: dict[str, str], wildcard_keys: bool, met: dict[str, bool]) -> Check:
    def record(value: Json) -> Mismatch | None:
        if type(value) is dict:
            for key, name in tracked.items():
                present = any(map(compile_wildcard(name), value)) if wildcard_keys else name in value
                met[key] = met.get(key, False) or present
        return check(value)

    return record
