"""A rule's turn in a review, composed once when it is planned. Every rule is run this one way.

The turn times the rule, makes an outcome of its error and acts on the result. `judging` has what lies inside.
"""

import logging
from collections.abc import Callable
from contextlib import suppress
from time import perf_counter_ns

from admission.base.crash_log import log_crash
from admission.base.errors import Abort, EvaluationError
from admission.engine import judging
from admission.engine.decision import Result
from admission.engine.judging import Judge, as_raised, compose_judge
from admission.engine.reinvocation import only_in_first_call
from admission.engine.rounds import joining_round
from admission.engine.run import Run, Take
from admission.engine.step import Step
from admission.engine.versions import in_version
from admission.kube.read_paths import ReadPaths
from admission.kube.review import Phase, Route
from admission.rule import PASS, Evaluate, Exemption, Mode, Outcome, Rule, Status, errored

log = logging.getLogger(__name__)

MAX_ERROR_LENGTH = 8192
"""An error can quote a value of any size, once for each rule."""

_AUDIT = Mode.AUDIT  # reading a member from its enum is slow in Python 3.11

Begin = Callable[[Run], None]


def compose_take(
    step: Step,
    rule: Rule,
    mode: Mode | None,
    exemptions: tuple[Exemption, ...],
    watches: ReadPaths | None,
    versions: tuple[Route, ...] = (),
) -> Take:
    """The arguments are those of a `Planned`, and the routes to convert to if the rule needs another."""
    innermost = judging.mutate if rule.phase is Phase.MUTATE else judging.validate
    judge = compose_judge(innermost, step, rule, mode, exemptions, watches)
    if versions:
        judge = in_version(judge, step, rule, versions)
    take = _timed(judge, step, rule, mode or rule.mode, as_raised(rule.evaluate, rule, mode))
    if rule.writes:
        take = _noting_writes(take)
    if step.program.first_only:
        take = _until_one_applies(take, step, rule, mode or rule.mode)
    if rule.reinvoke:
        take = _asking_for_reinvocation(take)
    if rule.once:
        take = only_in_first_call(take)
    if rule.repeats:
        take = joining_round(take)
    return take


def compose_pass(step: Step, rule: Rule, mode: Mode | None, exemptions: tuple[Exemption, ...]) -> Take | None:
    """Its turn once a Screen has found that it passes. A tenant's rule runs only on the tenant's clock."""
    if not rule.ways_to_pass or step.namespace or step.program.first_only:
        return None
    judge = compose_judge(judging.validate, step, rule, mode, exemptions, is_passed=True)
    if judge is not judging.validate:
        return _timed(judge, step, rule, mode or rule.mode, lambda review, door: PASS)
    shared = Result(step, rule, mode or rule.mode, PASS)

    def take(run: Run) -> Result:
        run.decision.results.append(shared)
        return shared

    return take


def compose_begin(step: Step, rule: Rule, mode: Mode | None, exemptions: tuple[Exemption, ...]) -> Begin:
    """Starts the rule's call ahead of its turn, under the same conditions as the turn."""
    judge = compose_judge(judging.begin, step, rule, mode, exemptions)
    evaluate = as_raised(rule.evaluate, rule, mode)

    def begin(run: Run) -> None:
        result = Result(step, rule, mode or rule.mode, PASS)
        door = run.door if result.mode is Mode.ENFORCE else run.door_without_enforcing
        with suppress(Exception):  # it comes up again in the rule's own turn
            judge(run, result, door, evaluate)

    return begin


def _timed(judge: Judge, step: Step, rule: Rule, mode: Mode, evaluate: Evaluate) -> Take:
    enforces, is_the_clusters = mode is Mode.ENFORCE, not step.namespace

    def take(run: Run) -> Result | None:
        door = run.door if enforces else run.door_without_enforcing
        asked_before = len(asked) if (asked := door.facts.asked) else 0
        result = Result(step, rule, mode, PASS)
        started = perf_counter_ns()
        try:
            why = judge(run, result, door, evaluate)
        except (Exception, SystemExit) as error:
            why, result.outcome, result.patch = None, as_outcome(error, result), None
        result.nanoseconds = perf_counter_ns() - started
        if result.mode is _AUDIT and (left := run.audit_seconds) is not None and is_the_clusters:
            left -= result.nanoseconds / 1e9
            run.audit_seconds = left if left > 0 else 0.0
        if why is not None:
            run.unmatched(step, rule, mode, why)
            return None
        if asked:
            result.lookups = asked[asked_before:]
        run.decision.results.append(result)
        if result.outcome is not PASS and result.mode is not _AUDIT:
            run.act_on(result)
        return result

    return take


def _noting_writes(inner: Take) -> Take:
    def take(run: Run) -> Result | None:
        if result := inner(run):
            facts = run.door.facts
            result.writes, facts.writes = tuple(facts.writes), []
        return result

    return take


def _until_one_applies(inner: Take, step: Step, rule: Rule, mode: Mode) -> Take:
    def take(run: Run) -> Result | None:
        if step in run.ended:
            run.unmatched(step, rule, mode, "an earlier rule applied, and the policy applies only one")
            return None
        if (result := inner(run)) and result.status in (Status.PASS, Status.FAIL):
            run.ended.add(step)
        return result

    return take


def _asking_for_reinvocation(inner: Take) -> Take:
    def take(run: Run) -> Result | None:
        if (result := inner(run)) and result.mode is Mode.ENFORCE:
            run.again.append((inner, run.review))
        return result

    return take


def as_outcome(error: BaseException, result: Result) -> Outcome:
    if isinstance(error, EvaluationError | Abort):
        return errored(str(error)[:MAX_ERROR_LENGTH])
    log_crash(log, f"The step {result.title!r}", error)
    return errored(f"the step crashed with {type(error).__name__}: {error}")
