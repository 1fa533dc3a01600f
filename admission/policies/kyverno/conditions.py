"""Preconditions and deny conditions: `any` and `all` blocks, or the older plain list."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import orjson

from admission.base.errors import Abort, EvaluationError, PolicyError
from admission.base.limits import check_turn
from admission.languages.jmespath import Rewrite, Surroundings
from admission.languages.jmespath.runtime import Reader
from admission.policies.kyverno.operators import find_operator
from admission.policies.kyverno.variables import Template, compile_message, compile_template
from admission.values import Json, Path, format_path

Check: TypeAlias = Callable[[Json, Surroundings], bool]


@dataclass(frozen=True, slots=True)
class Outcome:
    """One condition as it was evaluated. `key` and `value` are the object's data, which may be secret."""

    path: Path
    written_key: Json
    key: Json
    operator: str
    value: Json
    holds: bool
    message: str

    def __str__(self) -> str:
        key, value = (orjson.dumps(side).decode()[:200] for side in (self.key, self.value))
        origin = "" if self.written_key == self.key else f" (the key is {self.written_key})"
        return f"{format_path(self.path)}: {key} {self.operator} {value} is {str(self.holds).lower()}{origin}"


@dataclass(frozen=True, slots=True)
class _Condition:
    path: Path
    written: Json
    key: Template
    value: Template
    message: Template
    holds: Check

    def outcome(self, scope: Json, door: Surroundings) -> Outcome:
        key, value = self.key.render(scope, door), self.value.render(scope, door)
        operator = self.written["operator"]
        holds = find_operator(operator).test(key, value)
        message = self.message.render(scope, door)
        return Outcome(self.path, self.written.get("key"), key, operator, value, holds, message)


class Conditions(Reader):
    """`holds(scope, door)` gives the verdict, or raises EvaluationError or Abort, as for a missing key."""

    __slots__ = ("_all", "_any", "_has_messages", "holds", "reads")

    def __init__(self, any_of: Sequence[_Condition] | None, all_of: Sequence[_Condition]) -> None:
        self._any, self._all = any_of, all_of
        every = [*(any_of or ()), *all_of]
        self._has_messages = any(condition.written.get("message") for condition in every)
        self.reads = frozenset().union(
            *(part.reads for one in every for part in (one.key, one.value, one.message))
        )
        self.holds: Check = _until(False, [condition.holds for condition in all_of])
        if any_of is not None:
            some, each = _until(True, [condition.holds for condition in any_of]), self.holds
            # As in Kyverno, `all` runs even when `any` has failed, so that its errors show.
            self.holds = (lambda scope, door: some(scope, door) & each(scope, door)) if all_of else some

    def explain(self, scope: Json, door: Surroundings) -> list[Outcome]:
        """The conditions that decided: those that held if the verdict is true, else those that did not."""
        tried = list(_outcomes_until(True, self._any or (), scope, door))
        if self._any is not None and not any(outcome.holds for outcome in tried):
            return tried
        required = list(_outcomes_until(False, self._all, scope, door))
        return required[-1:] if required and not required[-1].holds else tried[-1:] + required

    def grounds(self, scope: Json, door: Surroundings) -> Iterator[Path]:
        """For a verdict that is true: each reason that would do by itself, as the path of its condition."""
        if self._any is None:
            yield ("all",)
        for condition in self._any or ():
            try:
                if condition.holds(scope, door):
                    yield condition.path
            except EvaluationError:
                yield (*condition.path, "error")  # it would show if an earlier one did not hold

    def message(self, scope: Json, door: Surroundings) -> str:
        """The deciding conditions' own messages, which follow the rule's."""
        if not self._has_messages:
            return ""
        try:
            return "; ".join(outcome.message for outcome in self.explain(scope, door) if outcome.message)
        except Abort:
            return ""  # like any message, it decides nothing


def compile_conditions(written: Json, rewrite: Rewrite | None = None) -> Conditions:
    """Raises PolicyError, with the path inside `written`. With no conditions, the verdict is true."""
    if not isinstance(written, dict):
        return Conditions(None, _block(written, (), rewrite))
    any_of = None if written.get("any") is None else _block(written["any"], ("any",), rewrite)
    return Conditions(any_of, _block(written.get("all"), ("all",), rewrite))


def _block(written: Json, path: Path, rewrite: Rewrite | None) -> list[_Condition]:
    if written is not None and not isinstance(written, list):
        raise PolicyError("conditions must be a list", fix="start each with `- key:`", path=path)
    return [_condition(item, (*path, place), rewrite) for place, item in enumerate(written or ())]


def _condition(written: Json, path: Path, rewrite: Rewrite | None) -> _Condition:
    if not isinstance(written, dict) or not isinstance(written.get("operator"), str):
        raise PolicyError("the condition has no operator", fix="give it a key, operator and value", path=path)
    field = "operator"
    try:
        operator = find_operator(written[field])
        key = compile_template(written.get(field := "key"), rewrite)
        value = compile_template(written.get(field := "value"), rewrite)
        message = compile_message(str(written.get(field := "message") or ""), rewrite)
    except PolicyError as error:
        raise error.below(*path, field) from None
    test, read_key, read_value = operator.test, key.render, value.render
    special = operator.specialise(value.value) if value.is_constant else None
    holds: Check = (
        (lambda scope, door: special(read_key(scope, door)))
        if special
        else (lambda scope, door: test(read_key(scope, door), read_value(scope, door)))
    )
    return _Condition(path, written, key, value, message, holds)


def _until(decisive: bool, checks: Sequence[Check]) -> Check:
    """`any` stops at the first true, and `all` at the first false."""

    def run(scope: Json, door: Surroundings) -> bool:
        for check in checks:
            check_turn()
            if check(scope, door) is decisive:
                return decisive
        return not decisive

    return checks[0] if len(checks) == 1 else run


def _outcomes_until(
    decisive: bool, conditions: Sequence[_Condition], scope: Json, door: Surroundings
) -> Iterator[Outcome]:
    for condition in conditions:
        check_turn()
        yield (outcome := condition.outcome(scope, door))
        if outcome.holds is decisive:
            return
