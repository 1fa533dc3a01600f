"""`pattern`, `anyPattern`, `deny` and `foreach`: the checks of a `validate` rule or of one of its loops.

Each is a Run with a fourth argument: the loop element that patterns apply to, or None for the object.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Protocol

from admission.base.errors import Abort, EvaluationError
from admission.cluster.door import Door
from admission.engine.old_violations import Fault, wanted_faults
from admission.kube.review import Review
from admission.policies.kyverno.body import NO_VARIABLES
from admission.policies.kyverno.every_mismatch import every_mismatch
from admission.policies.kyverno.findings import (
    MAX_MESSAGE_LENGTH,
    Wording,
    describe_mismatches,
    explain_conditions,
    path_of,
    place_of,
)
from admission.policies.kyverno.foreach import Foreach
from admission.policies.kyverno.further_items import with_further_items
from admission.policies.kyverno.mismatch import Mismatch
from admission.policies.kyverno.patterns import Check, check_pattern, compile_pattern
from admission.policies.kyverno.scope import Scope, holds_secrets
from admission.policies.kyverno.site import Site
from admission.policies.kyverno.spec import Checks, Deny, ValidationLoop
from admission.rule import PASS, Outcome, Status, Violation, failed, skipped
from admission.values import Json, JsonObject

MAX_VIOLATIONS = 100

NO_ELEMENT = skipped("no element of the list was checked")
_NO_OBJECT = skipped("a pattern does not apply to a deletion")


class Validator(Protocol):
    def __call__(
        self, review: Review, door: Door, scope: Scope = ..., element: JsonObject | None = ..., /
    ) -> Outcome: ...


def compile_checks(spec: Checks, wording: Wording, site: Site) -> Validator:
    site.require_one(spec, "pattern", "any_pattern", "deny", "foreach")
    if spec.deny is not None:
        return _deny(spec.deny, wording, site.at("deny"))
    if spec.pattern is not None:
        return _pattern(_Pattern(spec.pattern, site.at("pattern")), wording)
    if spec.any_pattern is not None:
        patterns = [_Pattern(one, site.at("anyPattern", index)) for index, one in enumerate(spec.any_pattern)]
        if not patterns:
            raise site.mistake("this is empty", "add a pattern", "anyPattern")
        return _any_pattern(patterns, wording)
    return _loops(
        [_Loop(loop, wording, site.at("foreach", index)) for index, loop in enumerate(spec.foreach)]
    )


class _Pattern:
    """`fixed` is the check of a pattern that has no variables and is for the object."""

    __slots__ = ("_on_element", "_placed", "_render", "_site", "fixed")

    def __init__(self, pattern: Json, site: Site) -> None:
        with site.placing():
            check_pattern(pattern)
        template = site.template(pattern)
        self._render, self._placed = template.render, site.under_template
        self._site = site.path
        self.fixed = self._on_element = None
        if template.is_constant:
            self.fixed = compile_pattern(self._placed(template.value), bool(site.namespace))
            self._on_element = compile_pattern(template.value, bool(site.namespace)) if site.depth else None

    def check(self, scope: Scope, door: Door, element: JsonObject | None) -> Check:
        if element is None:
            return self.fixed or compile_pattern(self._placed(self._render(scope, door)))
        return self._on_element or compile_pattern(self._render(scope, door))

    def faults(
        self, wording: Wording, review: Review, door: Door, scope: Scope, element: JsonObject | None
    ) -> Iterator[Fault]:
        def describe(mismatch: Mismatch) -> Violation:
            finding = describe_mismatches([[mismatch]], review, door, element, literal=self.fixed is not None)
            return wording.outcome(Status.FAIL, finding, scope, door).violations[0]

        pattern, base = self._render(scope, door), path_of(review, element)
        found = (
            every_mismatch(self._placed(pattern), review.object)
            if element is None
            else every_mismatch(pattern, element)
        )
        for mismatch in found:
            if element is None or base:
                path = (*base, *mismatch.path)
                yield Fault(self._site, path, partial(describe, mismatch), value=mismatch.wrong_value)
            else:  # An expression built the element, so it has no place in the object.
                keys = tuple(part for part in mismatch.path if type(part) is str)
                yield Fault((self._site, keys), (), partial(describe, mismatch), vague=True)


def _pattern(pattern: _Pattern, wording: Wording) -> Validator:
    fixed = pattern.fixed

    def run(
        review: Review, door: Door, scope: Scope = NO_VARIABLES, element: JsonObject | None = None
    ) -> Outcome:
        value = review.object if element is None else element
        if value is None:
            return _NO_OBJECT
        check = fixed if fixed and element is None else pattern.check(scope, door, element)
        if (mismatch := check(value)) is None:
            return PASS
        if mismatch.outcome == "fail" and (faults := wanted_faults(review)) is not None:
            faults += pattern.faults(wording, review, door, scope, element)
        outcomes = []
        for one in with_further_items(check, value, mismatch):
            finding = describe_mismatches([[one]], review, door, element, literal=fixed is not None)
            outcomes.append(wording.outcome(Status(one.outcome), finding, scope, door))
        return outcomes[0] if len(outcomes) == 1 else failed(*(one.violations[0] for one in outcomes))

    return run


def _any_pattern(patterns: Sequence[_Pattern], wording: Wording) -> Validator:
    literal = all(pattern.fixed for pattern in patterns)

    def run(
        review: Review, door: Door, scope: Scope = NO_VARIABLES, element: JsonObject | None = None
    ) -> Outcome:
        value = review.object if element is None else element
        if value is None:
            return _NO_OBJECT
        mismatches = []
        # Every pattern's variables must resolve, even when an earlier pattern passes.
        for check in [pattern.check(scope, door, element) for pattern in patterns]:
            if (mismatch := check(value)) is None:
                return PASS
            mismatches.append((check, mismatch))
        failures = [(check, mismatch) for check, mismatch in mismatches if mismatch.outcome != "skip"]
        if failures and (faults := wanted_faults(review)) is not None:
            faults += (
                one for pattern in patterns for one in pattern.faults(wording, review, door, scope, element)
            )
        alternatives = [with_further_items(check, value, first) for check, first in failures or mismatches]
        finding = describe_mismatches(alternatives, review, door, element, literal=literal)
        return wording.outcome(Status.FAIL if failures else Status.SKIP, finding, scope, door)

    return run


def _deny(spec: Deny, wording: Wording, site: Site) -> Validator:
    conditions = site.conditions(spec.conditions or [], "conditions")
    holds = conditions.holds

    def run(
        review: Review, door: Door, scope: Scope = NO_VARIABLES, element: JsonObject | None = None
    ) -> Outcome:
        if not holds(scope, door):
            return PASS
        cause = "; ".join(
            filter(None, (wording.message(scope, door), conditions.message(scope, door)[:MAX_MESSAGE_LENGTH]))
        )
        note = explain_conditions(conditions, review, door, scope)
        violation = Violation(cause or "the rule denies this request", place_of(review, element))
        if (faults := wanted_faults(review)) is not None:
            path, grounds = path_of(review, element), conditions.grounds(scope, door)
            faults += (Fault((site.path, one), path, lambda: violation, vague=True) for one in grounds)
        return Outcome(Status.FAIL, (violation,), note and f"deny.conditions.{note}")

    return run


@dataclass(slots=True)
class _Tally:
    """What a rule's loops have found so far."""

    failures: list[Outcome]
    passed: bool = False
    error: EvaluationError | Abort | None = None


class _Loop:
    __slots__ = ("check", "element_scope", "foreach", "path")

    def __init__(self, spec: ValidationLoop, wording: Wording, site: Site) -> None:
        self.foreach = Foreach(spec, site)
        self.check = compile_checks(spec, wording, self.foreach.site)
        self.path = site.path
        self.element_scope = spec.element_scope

    def run(self, review: Review, door: Door, scope: Scope, outer: JsonObject | None, tally: _Tally) -> None:
        enter, check = self.foreach.enter, self.check
        try:
            elements = self.foreach.elements_if_set(scope, door)
        except EvaluationError as error:
            self._note(error, review, door, outer, tally)
            return
        for index, element in enumerate(elements):
            try:
                if (inner := enter(scope, door, index, element)) is None:
                    continue
                is_map = type(element) is dict
                if self.element_scope and not is_map:
                    raise EvaluationError("elementScope is true, but the element is not a map")
                outcome = check(
                    review, door, inner, element if is_map and self.element_scope is not False else outer
                )
            except EvaluationError as error:
                self._note(error, review, door, element if type(element) is dict else outer, tally)
                continue
            if outcome is PASS:
                tally.passed = True
            elif outcome.status is Status.FAIL:
                tally.failures.append(outcome)
                if len(tally.failures) >= MAX_VIOLATIONS and wanted_faults(review) is None:
                    return

    def _note(
        self, error: EvaluationError, review: Review, door: Door, element: JsonObject | None, tally: _Tally
    ) -> None:
        """An element that cannot be judged must not get in behind an old violation in another."""
        tally.error = tally.error or error
        if (faults := wanted_faults(review)) is not None:
            cause = "the rule cannot judge this" + ("" if holds_secrets(review, door) else f": {error}")
            describe = partial(Violation, cause[:MAX_MESSAGE_LENGTH], place_of(review, element))
            faults.append(Fault((self.path, "error"), path_of(review, element), describe))


def _loops(loops: Sequence[_Loop]) -> Validator:
    def run(
        review: Review, door: Door, scope: Scope = NO_VARIABLES, element: JsonObject | None = None
    ) -> Outcome:
        failures: list[Outcome] = []
        tally = _Tally(failures)
        try:
            for loop in loops:
                loop.run(review, door, scope, element, tally)
        except Abort as error:
            if wanted_faults(review) is not None:
                raise
            tally.error = error
        # A violation outweighs an error in another element, which the failure policy may ignore.
        if not failures:
            if tally.error:
                raise tally.error
            return PASS if tally.passed else NO_ELEMENT
        violations = dict.fromkeys(violation for failure in failures for violation in failure.violations)
        return Outcome(Status.FAIL, tuple(violations)[:MAX_VIOLATIONS], failures[0].note)

    return run
