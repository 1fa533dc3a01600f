"""What stands between a rule's turn and its `evaluate`: one wrapper for each feature that a rule can have.

`compose_judge` puts on only those that the rule has. A new feature is a wrapper and a line there.
"""

from collections.abc import Callable
from dataclasses import replace

from admission.base.errors import EvaluationError
from admission.cluster.door import Door
from admission.engine.chain import Chain
from admission.engine.decision import Result
from admission.engine.old_violations import brings_faults
from admission.engine.run import WRONG, Run
from admission.engine.step import Step
from admission.engine.subresources.table import subresource_of
from admission.engine.subresources.updates import Write
from admission.kube.patch import derive_patch
from admission.kube.read_paths import ReadPaths
from admission.kube.review import Review
from admission.rule import PASS, Evaluate, Exemption, Match, Mode, Outcome, Rule, Status, errored, skipped

Judge = Callable[[Run, Result, Door, Evaluate], str | None]
"""Fills in the result, or says why the rule does not match.

A wrapper may answer by itself, or hand another door or another `evaluate` to the judge inside it.
"""

_AUDIT, _ENFORCE = Mode.AUDIT, Mode.ENFORCE  # reading a member from its enum is slow in Python 3.11


def compose_judge(
    judge: Judge,
    step: Step,
    rule: Rule,
    mode: Mode | None,
    exemptions: tuple[Exemption, ...],
    watches: ReadPaths | None = None,
    *,
    is_passed: bool = False,
) -> Judge:
    """Wraps `judge` from the inside out, so that a review meets the last wrapper first.

    If the rule `is_passed` and nothing comes before that, there is nothing to limit, and `judge` comes back.
    """
    innermost = judge
    pick_mode = None if mode else rule.pick_mode
    may_audit = bool(pick_mode) or (mode or rule.mode) is Mode.AUDIT
    chain = step.chain if step.chain and step.chain.miss else None
    if rule.writes:
        judge = _with_leave_to_write(judge)
    if rule.needs_io and may_audit:
        judge = _deferring_audits(judge)
    if exemptions:
        judge = _under_exceptions(judge, exemptions, mode)
    if chain:
        judge = _raising_scope_error(judge, chain)
    if pick_mode:
        judge = _picking_mode(judge, pick_mode)
    if rule.match:
        judge = _if_matched(judge, rule.match)
    if chain:
        judge = _if_in_scope(judge, chain)
    if is_passed and judge is innermost:
        return judge
    if step.namespace or step.program.timeout is not None:
        judge = _confined(judge, step.namespace, step.program.timeout)
    if may_audit and not step.namespace:
        judge = _on_audit_share(judge)
    if step.namespace:
        judge = _in_tenants_turn(judge)
    if step.namespace and chain:
        # The scope is judged for all of the chain's steps, and so before the tenant's turn.
        judge = _if_in_scope(judge, chain)
    if watches:
        judge = _on_parent(judge, watches, exemptions)
    return judge


def as_raised(evaluate: Evaluate, rule: Rule, mode: Mode | None) -> Evaluate:
    return rule.raised(evaluate) if rule.raised and mode in (Mode.WARN, Mode.ENFORCE) else evaluate


def validate(run: Run, result: Result, door: Door, evaluate: Evaluate) -> None:
    """The innermost judge of a validator."""
    if run.drops_finalizers:
        evaluate = _letting_finalizers_go(evaluate, result.rule)
    result.outcome = evaluate(run.review, door)


def mutate(run: Run, result: Result, door: Door, evaluate: Evaluate) -> None:
    """The innermost judge of a mutator."""
    validate(run, result, door, evaluate)
    before, after = run.review.object, result.outcome.object
    if after is not None and before is not None:
        if type(after) is not dict:
            raise EvaluationError("the mutated object is not a map")
        result.patch = derive_patch(before, after, door.deadline)


def begin(run: Run, result: Result, door: Door, evaluate: Evaluate) -> None:
    """The innermost judge that only starts a rule's call, unless something has taken the rule's place."""
    if result.rule.begin and evaluate is result.rule.evaluate:
        result.rule.begin(run.review, door)


def _with_leave_to_write(inner: Judge) -> Judge:
    def judge(run: Run, result: Result, door: Door, evaluate: Evaluate) -> str | None:
        if run.may_write and result.mode is _ENFORCE and not (run.review.dry_run or run.decision.denials):
            door = door.acting(enforcing=True, may_write=True)
        return inner(run, result, door, evaluate)

    return judge


def _deferring_audits(inner: Judge) -> Judge:
    def judge(run: Run, result: Result, door: Door, evaluate: Evaluate) -> str | None:
        waits = result.mode is _AUDIT and run.audit_seconds is not None
        return inner(run, result, door, _defer if waits else evaluate)

    return judge


def _under_exceptions(inner: Judge, exemptions: tuple[Exemption, ...], mode: Mode | None) -> Judge:
    def judge(run: Run, result: Result, door: Door, evaluate: Evaluate) -> str | None:
        rule = result.rule
        # An exception is not the step's own, so it is judged outside the step's namespace and time limit.
        in_force = [
            exemption
            for exemption in exemptions
            if (exemption.detail is None or rule.relaxed)
            and exemption.match(run.review, run.door) is None
            and (exemption.ends is None or run.door.now() < exemption.ends)
        ]
        if in_force:
            result.lifted_by = ", ".join(exemption.identity.short for exemption in in_force)
            evaluate = as_raised(_lifted(rule, in_force, result.lifted_by), rule, mode)
        return inner(run, result, door, evaluate)

    return judge


def _lifted(rule: Rule, in_force: list[Exemption], names: str) -> Evaluate:
    if rule.relaxed and all(exemption.detail is not None for exemption in in_force):
        return rule.relaxed([exemption.detail for exemption in in_force])
    return lambda *_: skipped(f"lifted by the exception {names}")


def _raising_scope_error(inner: Judge, chain: Chain) -> Judge:
    """A scope that cannot be judged is an error only for the rules that match."""

    def judge(run: Run, result: Result, door: Door, evaluate: Evaluate) -> str | None:
        if isinstance(error := run.scope(chain), Exception):
            raise error
        return inner(run, result, door, evaluate)

    return judge


def _picking_mode(inner: Judge, pick_mode: Callable[[Review, Door], Mode]) -> Judge:
    def judge(run: Run, result: Result, door: Door, evaluate: Evaluate) -> str | None:
        result.mode = pick_mode(run.review, door)
        return inner(run, result, door.acting(enforcing=result.mode is _ENFORCE), evaluate)

    return judge


def _if_matched(inner: Judge, match: Match) -> Judge:
    def judge(run: Run, result: Result, door: Door, evaluate: Evaluate) -> str | None:
        why = match(run.review, door)
        return inner(run, result, door, evaluate) if why is None else why

    return judge


def _if_in_scope(inner: Judge, chain: Chain) -> Judge:
    def judge(run: Run, result: Result, door: Door, evaluate: Evaluate) -> str | None:
        why = run.scope(chain)
        return why if type(why) is str else inner(run, result, door, evaluate)

    return judge


def _confined(inner: Judge, namespace: str, timeout: float | None) -> Judge:
    def judge(run: Run, result: Result, door: Door, evaluate: Evaluate) -> str | None:
        return inner(run, result, door.narrowed(namespace, timeout), evaluate)

    return judge


def _on_audit_share(inner: Judge) -> Judge:
    """The cluster's audit rules cannot spend what the rules that decide the reply need."""

    def judge(run: Run, result: Result, door: Door, evaluate: Evaluate) -> str | None:
        if result.mode is _AUDIT and (left := run.audit_seconds) is not None:
            door = door.under(door.deadline.within(left, run.audit_memory))
        return inner(run, result, door, evaluate)

    return judge


def _in_tenants_turn(inner: Judge) -> Judge:
    """A namespace's own policies cannot spend what the cluster's steps need."""

    def judge(run: Run, result: Result, door: Door, evaluate: Evaluate) -> str | None:
        with run.tenants_share(result.mode).turn(door.deadline) as deadline:
            why = inner(run, result, door.under(deadline), evaluate)
            deadline.memory.left -= len(result.outcome.message)  # it can stop only the next rule
        return why

    return judge


def _on_parent(inner: Judge, paths: ReadPaths, exemptions: tuple[Exemption, ...]) -> Judge:
    """For a rule that is about the object of which the request writes a subresource."""

    def judge(run: Run, result: Result, door: Door, evaluate: Evaluate) -> str | None:
        def judge_on(review: Review, filled: Result) -> str | None:
            try:
                with run.looking_at(review):
                    return inner(run, filled, door, evaluate)
            except EvaluationError as error:
                filled.outcome = errored(str(error))
                return None

        def outcome_on(review: Review, _: Door) -> Outcome:
            judge_on(review, trial := Result(result.step, result.rule, result.mode, PASS))
            return trial.outcome

        write = _write_of(run)
        if why := write.miss(paths, exemptions):
            return why
        if result.mode is _AUDIT and run.audit_seconds is not None and write.needs_lookup(paths):
            result.outcome = _defer(run.review, door)
            return None
        update = write.update_for(result.rule, paths)
        if isinstance(update, str):
            return update
        why = judge_on(update.review, result)
        if why is None and result.status in WRONG:
            unchanged = update.without_the_write
            had_it = update.is_blameless(result, outcome_on(unchanged, run.door))
            if had_it and not brings_faults(outcome_on, unchanged, update.review, run.door):
                result.outcome = skipped("the object had this violation before, and the write adds none")
        return why

    return judge


def _write_of(run: Run) -> Write:
    if run.write is None:
        subresource = subresource_of(run.review.route)
        assert subresource
        run.write = Write(run.review, subresource, run.door)
    return run.write


def _defer(review: Review, door: Door) -> Outcome:
    return Outcome(Status.DEFERRED, note="it needs a lookup, so it runs after the reply")


def _letting_finalizers_go(evaluate: Evaluate, rule: Rule) -> Evaluate:
    """Keeps an object from being stuck in deletion for a violation that it already had."""

    def attempt(review: Review, door: Door) -> Outcome:
        try:
            return evaluate(review, door)
        except EvaluationError as error:
            return errored(str(error))

    def lenient(review: Review, door: Door) -> Outcome:
        outcome = attempt(review, door)
        # A rule about who may write is not about the object, so it holds.
        if outcome.status in WRONG and not rule.needs_user:
            unchanged = review.replace(object=review.old_object)
            had_it = attempt(unchanged, door).status is outcome.status
            if had_it and not brings_faults(attempt, unchanged, review, door):
                return skipped("the update only removes finalizers, and the object had this violation before")
        # With a patch, the validators would no longer see an update that only removes finalizers.
        return outcome if outcome.object is None else replace(outcome, object=None)

    return lenient
