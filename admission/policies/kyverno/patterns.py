"""`validate.pattern`, compiled to closures that allocate only when a value does not pass.

    check = compile_pattern({"spec": {"containers": [{"image": "!*:latest"}]}})
    if (mismatch := check(pod)) is not None:
        mismatch.outcome, mismatch.path, mismatch.cause()

Like Kyverno, a check stops at the first mismatch, so the order in which fields are tried decides between
fail and skip as well as the path. Unlike in Kyverno, it goes on past a list that has no item to check.
"""

from admission.base.errors import PolicyError
from admission.base.limits import MAP_BYTES, current_turn
from admission.base.wildcard import has_wildcard
from admission.policies.kyverno import pattern_checks as checks
from admission.policies.kyverno.anchors import Anchor, parse_key
from admission.policies.kyverno.mismatch import Mismatch
from admission.policies.kyverno.pattern_checks import Check, Field
from admission.policies.kyverno.scalars import in_turn
from admission.values import Json, JsonObject, Path

__all__ = ["CONDITIONS", "Check", "Compiler", "check_pattern", "compile_pattern", "has_wildcard_keys"]

CONDITIONS = (Anchor.CONDITIONAL, Anchor.GLOBAL)


def compile_pattern(pattern: Json, for_tenant: bool = False) -> Check:
    """A function that gives None for a value that passes. Any JSON compiles: see `check_pattern`.

    A tenant's pattern, and any that is compiled in a tenant's turn, reads the clock as it goes.
    """
    return Compiler(for_tenant).node(pattern)


def has_wildcard_keys(parent: str, name: str) -> bool:
    return parent == "metadata" and name in ("labels", "annotations")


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


def _demands(pattern: Json) -> bool:
    """Whether there is more to the pattern than conditions."""
    if type(pattern) is dict:
        return any(parse_key(key)[0] not in CONDITIONS and _demands(below) for key, below in pattern.items())
    return type(pattern) is not list or any(map(_demands, pattern))


class Compiler:
    """The counters tell a map what lies below each of its fields, with no second walk."""

    def __init__(self, for_tenant: bool = False) -> None:
        self.turn = current_turn()
        self.for_tenant = for_tenant or self.turn is not None
        self.anchors = 0
        self.conditions = 0

    def node(self, pattern: Json, parent: str = "", name: str = "") -> Check:
        if self.turn:
            self.turn.spend(2 * MAP_BYTES)  # its closures
        check = self.shape(pattern, parent, name)
        return in_turn(check) if self.for_tenant else check

    def shape(self, pattern: Json, parent: str, name: str) -> Check:
        if type(pattern) is dict:
            return self.map(pattern, name, has_wildcard_keys(parent, name))
        if type(pattern) is not list:
            return checks.leaf(pattern)
        if not pattern:
            return lambda value: Mismatch("nothing, since the pattern is an empty list", value)
        if type(pattern[0]) is dict:
            return checks.every_item(self.node(pattern[0]), _demands(pattern))
        if type(pattern[0]) is list:
            return checks.by_position([self.node(item) for item in pattern], _demands(pattern))
        leaf = checks.leaf(pattern[0])
        return lambda value: leaf(value) if type(value) is list else Mismatch("a list", value)

    def map(self, pattern: JsonObject, own_name: str, wildcard_keys: bool) -> Check:
        gates: list[Field] = []
        anchored: list[Field] = []
        rest: list[Field] = []
        wild: dict[Field, bool] = {}
        anchored_may_skip = False
        for key in sorted(pattern):
            anchor, name = parse_key(key)
            if anchor is Anchor.ADD_IF_ABSENT:
                anchor, name = None, key
            anchors, conditions = self.anchors, self.conditions
            field = self.field(anchor, name, pattern[key], own_name)
            if anchor is Anchor.CONDITIONAL:
                gates.append(field)
            elif anchor is None or anchor is Anchor.GLOBAL:
                rest.insert(0 if self.anchors > anchors else len(rest), field)
            else:
                anchored.append(field)
                anchored_may_skip |= self.conditions > conditions
            if wildcard_keys and has_wildcard(name):
                wild[field] = anchor in CONDITIONS

        if wild or (anchored_may_skip and len(gates) + len(anchored) > 1):
            rounds = (
                [
                    checks.wildcard_field(field, wild[field]) if field in wild else checks.all_fields([field])
                    for field in fields
                ]
                for fields in (gates, anchored, rest)
            )
            return checks.in_rounds(*rounds)
        return checks.all_fields(gates + anchored + rest)

    def field(self, anchor: Anchor | None, name: str, pattern: Json, parent: str) -> Field:
        if anchor is None:
            check = checks.is_set if pattern == "*" else self.node(pattern, parent, name)
            return Field(name, check, checks.as_absent(check))
        self.anchors += 1
        if anchor is Anchor.NEGATION:
            return Field(name, checks.forbidden, None)
        if anchor is Anchor.EXISTENCE:
            return Field(name, self.some_item(pattern), None)
        check = self.node(pattern, parent, name)
        if anchor is Anchor.EQUALITY:
            return Field(name, check, None)
        self.conditions += 1
        globally = anchor is Anchor.GLOBAL
        return Field(name, checks.as_condition(check, globally), None if globally else checks.unmet)

    def some_item(self, patterns: Json) -> Check:
        if type(patterns) is not list or any(type(pattern) is not dict for pattern in patterns):
            return lambda value: Mismatch("nothing, since the anchor ^() needs a list of maps", value)
        return checks.some_item([self.node(pattern) for pattern in patterns])
