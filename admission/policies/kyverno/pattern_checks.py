"""The closures from which a compiled pattern is put together, one for each shape that it can have."""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

from admission.base.limits import check_turn
from admission.base.wildcard import compile_wildcard
from admission.policies.kyverno.mismatch import ABSENT, Mismatch
from admission.policies.kyverno.scalars import compile_scalar
from admission.values import Json

Check: TypeAlias = Callable[[Json], Mismatch | None]


class Field(NamedTuple):
    name: str
    check: Check
    if_absent: Check | None
    """Called with None. Where it is None, the field may be absent."""


def leaf(pattern: Json) -> Check:
    test = compile_scalar(pattern)

    def check(value: Json) -> Mismatch | None:
        if test(value):
            return None
        if type(value) is not list:
            return Mismatch("", value, leaf=pattern)
        for index, item in enumerate(value):
            check_turn()
            if not test(item):
                return Mismatch("", item, path=(index,), leaf=pattern)
        return None

    return check


def is_set(value: Json) -> Mismatch | None:
    return Mismatch("a value", value) if value is None else None


def forbidden(value: Json) -> Mismatch:
    return Mismatch("no such field", value, forbidden=True)


def unmet(_: Json) -> Mismatch:
    return Mismatch("a value", ABSENT, "skip")


def as_absent(check: Check) -> Check:
    def absent(_: Json) -> Mismatch | None:
        if (mismatch := check(None)) is not None:
            mismatch.found = ABSENT
        return mismatch

    return absent


def as_condition(check: Check, globally: bool) -> Check:
    def condition(value: Json) -> Mismatch | None:
        if (mismatch := check(value)) is not None:
            mismatch.outcome = "skip"
            mismatch.globally = mismatch.from_global = globally
            mismatch.list_only = False
        return mismatch

    return condition


def one_field(field: Field) -> Check:
    """Most maps of a pattern only lead on to the next, and a loop would double their cost."""
    name, present, absent = field

    def check(value: Json) -> Mismatch | None:
        if type(value) is not dict:
            return Mismatch("a map", value)
        if name in value:
            mismatch = present(value[name])
        elif absent is None:
            return None
        else:
            mismatch = absent(None)
        return None if mismatch is None else mismatch.under(name)

    return check


def all_fields(fields: list[Field]) -> Check:
    if len(fields) == 1:
        return one_field(fields[0])
    # The interpreter unpacks plain tuples faster than named ones.
    plain = [(field.name, field.check, field.if_absent) for field in fields]

    def check(value: Json) -> Mismatch | None:
        if type(value) is not dict:
            return Mismatch("a map", value)
        skipped = None
        for name, present, absent in plain:
            if name in value:
                if (mismatch := present(value[name])) is None:
                    continue
            elif absent is None or (mismatch := absent(None)) is None:
                continue
            if not mismatch.list_only:
                return mismatch.under(name)
            skipped = skipped or mismatch.under(name)
        return skipped

    return check


def wildcard_field(field: Field, is_condition: bool) -> Check:
    """Kyverno tries one matching key, picked at random. Here all must pass, or for a condition any."""
    matches, unmatched = compile_wildcard(field.name), all_fields([field])

    def check(value: Json) -> Mismatch | None:
        check_turn()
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


def in_rounds(gates: list[Check], anchored: list[Check], rest: list[Check]) -> Check:
    """A condition that fails below an anchored field skips only if no other anchor here is satisfied."""

    def check(value: Json) -> Mismatch | None:
        if type(value) is not dict:
            return Mismatch("a map", value)
        for step in gates:
            if closed := step(value):
                return closed
        skipped, passed = None, bool(gates)
        for step in anchored:
            if (mismatch := step(value)) is None:
                passed = True
            elif mismatch.outcome != "skip" or mismatch.globally:
                return mismatch
            elif skipped is None or skipped.list_only:
                skipped = mismatch
        if passed:
            skipped = None
        elif skipped and not skipped.list_only:
            return skipped
        for step in rest:
            if (mismatch := step(value)) is None:
                continue
            if not mismatch.list_only:
                return mismatch
            skipped = skipped or mismatch
        return skipped

    return check


def every_item(item_check: Check, demands: bool) -> Check:
    """Unless the items' pattern `demands` something, its conditions can only be meant for what is around."""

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
                skipped.globally = False
                skipped.list_only = demands and not skipped.from_global
            index += 1  # noqa: SIM113 - enumerate costs as much as checking an item
        return None if passed else skipped

    return check


def some_item(checks: list[Check]) -> Check:
    def check(value: Json) -> Mismatch | None:
        if type(value) is not list:
            return Mismatch("a list", value)
        for wanted in checks:
            if not any(wanted(item) is None for item in value):
                return Mismatch("at least one item that matches the pattern", value)
        return None

    return check


def by_position(checks: list[Check], demands: bool) -> Check:
    every_pair = every_item(lambda pair: pair[0](pair[1]), demands)

    def check(value: Json) -> Mismatch | None:
        if type(value) is not list:
            return Mismatch("a list", value)
        if len(value) < len(checks):
            return Mismatch(f"at least {len(checks)} items", value)
        return every_pair(list(zip(checks, value, strict=False)))

    return check
