"""The one engine. The webhook, `test`, `apply` and replay all get their decisions here.

It knows the world outside the request only through the cluster door. Side effects come back as data,
but for the few writes that must come before the reply, which only the webhook allows.
"""

import logging
import traceback
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from time import perf_counter_ns

from admission.base.errors import Abort, EvaluationError
from admission.base.limits import Deadline
from admission.cluster.door import Door
from admission.cluster.queries import Cluster
from admission.engine.chain import Chain
from admission.engine.decision import Decision, Result
from admission.engine.old_violations import brings_faults
from admission.engine.release import Planned, Release, as_raised, route_miss
from admission.engine.step import Step
from admission.engine.subresources.table import subresource_of
from admission.engine.subresources.updates import Write
from admission.kube.finalizers import only_removes_finalizers
from admission.kube.patch import checked_patch, derive_patch
from admission.kube.read_paths import ReadPaths
from admission.kube.review import Phase, Review
from admission.rule import PASS, Evaluate, Mode, Outcome, Stage, Status, errored, skipped
from admission.spool.marking import without_marks

log = logging.getLogger(__name__)

MAX_ERROR_LENGTH = 8192
"""An error can quote a value of any size, once for each rule."""

_APPLIED = (Status.PASS, Status.FAIL)
_WRONG = (Status.FAIL, Status.ERROR)
_AUDIT, _ENFORCE = Mode.AUDIT, Mode.ENFORCE  # reading a member from its enum is slow in Python 3.11


def decide(
    release: Release,
    review: Review,
    cluster: Cluster,
    *,
    deadline: Deadline | None = None,
    audit_seconds: float | None = None,
    explain: bool = False,
    may_write: bool = False,
) -> Decision:
    """Run the review's phase. It raises for nothing that a step does.

    `audit_seconds` is the time that all audit rules share, so that they cannot use up the deadline;
    with it, audit rules that need I/O are deferred.
    With `explain`, rules that did not match are listed too, each with its reason.
    """
    started = perf_counter_ns()
    door = Door(cluster, deadline)
    decision = Decision(review, release.number, door.facts, review.object)
    run = _Run(decision, door, audit_seconds, explain, may_write)
    for planned in run.explained_plan(release) if explain else release.plan(review.phase, review.route):
        if planned.direct and not run.drops_finalizers:
            run.take_directly(planned, planned.direct)
            continue
        if run.again and planned.rule.stage is not Stage.ORDINARY:
            run.reinvoke()
        if planned.rule.begin and not run.has_begun:
            run.begin_calls(release.plan(review.phase, review.route), planned)
        run.take(planned)
    if run.again:
        run.reinvoke()
    run.finish()
    run.review.forget()
    if run.write:
        run.write.forget()
    decision.nanoseconds = perf_counter_ns() - started
    return decision


def admit(release: Release, review: Review, cluster: Cluster, *, explain: bool = False) -> list[Decision]:
    """Both phases, as the apiserver runs them: validators see the mutators' output, unless one denied."""
    first = decide(release, Review(review.request, Phase.MUTATE, review.given), cluster, explain=explain)
    if not first.allowed:
        return [first]
    mutated = Review(review.request | {"object": first.object}, Phase.VALIDATE, review.given)
    return [first, decide(release, mutated, cluster, explain=explain)]


class _Run:
    """One pass over a plan. Timing, exceptions, modes and errors wrap each rule here, from outside."""

    def __init__(
        self, decision: Decision, door: Door, audit_seconds: float | None, explain: bool, may_write: bool
    ) -> None:
        self.decision = decision
        review = decision.review
        self.review = without_marks(review) if review.phase is Phase.VALIDATE else review
        self.door = door
        self.audit_seconds = audit_seconds
        self.explain = explain
        self.may_write = may_write
        self.scopes: dict[Chain, str | Exception | None] = {}
        self.ended: set[Step] = set()
        self.last_change: Result | None = None
        self.again: list[tuple[Planned, Review]] = []
        """Rules that ask for reinvocation, each with the review that it left."""
        self.has_begun = False
        self.drops_finalizers = bool(self.review.old_object) and only_removes_finalizers(self.review)
        self.write: Write | None = None
        """Made for the first rule that sees the request as an update of its parent."""

    def begin_calls(self, plan: tuple[Planned, ...], first: Planned) -> None:
        """Those of every step, so that they take as long as the slowest. The first needs no thread."""
        self.has_begun = True
        for planned in plan:
            step, rule = planned.step, planned.rule
            if rule.begin and rule is not first.rule and not planned.watches:
                with suppress(Exception):  # it comes up again in the rule's own turn
                    self._run(planned, Result(step, rule, planned.mode or rule.mode, PASS), rule.begin)

    def explained_plan(self, release: Release) -> Iterator[Planned]:
        route = self.review.route
        for step, rule in release.rules:
            if rule.phase is not self.review.phase:
                continue
            if not (why := route_miss(step, rule, route)):
                yield release.planned(step, rule, route)
            elif watching := release.watching(step, rule, route):
                yield watching
            else:
                self._unmatched(release.planned(step, rule, route), why)

    def take_directly(self, planned: Planned, evaluate: Evaluate) -> None:
        """`take` without the questions that the release has answered. They cost as much as most rules."""
        door, rule = self.door, planned.rule
        mode = planned.mode or rule.mode
        asked_before = len(asked := door.facts.asked)
        budget = self.audit_seconds if mode is _AUDIT else None
        if budget is not None:
            door = door.narrowed("", budget, auditing=True)
        door.enforcing = mode is _ENFORCE
        result = Result(planned.step, rule, mode, PASS)
        started = perf_counter_ns()
        try:
            result.outcome = evaluate(self.review, door)
        except (Exception, SystemExit) as error:
            result.outcome = _as_outcome(error, result)
        result.nanoseconds = perf_counter_ns() - started
        if budget is not None:
            self.audit_seconds = max(0.0, budget - result.nanoseconds / 1e9)
        if len(asked) > asked_before:
            result.lookups = asked[asked_before:]
        self.decision.results.append(result)
        if result.outcome is not PASS and mode is not _AUDIT:
            self._act_on(result)

    def take(self, planned: Planned) -> None:
        step, rule = planned.step, planned.rule
        if step in self.ended:
            return self._unmatched(planned, "an earlier rule applied, and the policy applies only one")
        facts = self.door.facts
        asked_before = len(facts.asked)
        result = Result(step, rule, planned.mode or rule.mode, PASS)
        started = perf_counter_ns()
        try:
            watches = planned.watches
            why = (
                self._run_on_parent(planned, watches, result)
                if watches
                else self._run_in_turn(planned, result)
            )
        except (Exception, SystemExit) as error:
            why, result.outcome, result.patch = None, _as_outcome(error, result), None
        result.nanoseconds = perf_counter_ns() - started
        if result.mode is Mode.AUDIT and self.audit_seconds is not None and not step.namespace:
            self.audit_seconds = max(0.0, self.audit_seconds - result.nanoseconds / 1e9)
        if why is not None:
            return self._unmatched(planned, why)
        result.lookups = facts.asked[asked_before:]
        if rule.writes:
            result.writes, facts.writes = tuple(facts.writes), []
        self.decision.results.append(result)
        if step.program.first_only and result.outcome.status in _APPLIED:
            self.ended.add(step)
        if result.outcome is not PASS and result.mode is not Mode.AUDIT:
            self._act_on(result)
        if rule.reinvoke and result.mode is Mode.ENFORCE:
            self.again.append((planned, self.review))
        return None

    def reinvoke(self) -> None:
        for planned, left in tuple(self.again):
            if self.review is not left and not self.decision.denials:
                self.take(planned)
        self.again.clear()

    def finish(self) -> None:
        decision = self.decision
        if self.last_change is None or decision.denials:
            return
        try:
            decision.patch = checked_patch(decision.review.object or {}, self.review.object or {})
            decision.object = self.review.object
        except Exception as error:
            # No single step is to blame, and the object must not pass without its changes.
            self.last_change.outcome = _as_outcome(error, self.last_change)
            decision.denials.append(self.last_change)

    def _run_in_turn(self, planned: Planned, result: Result) -> str | None:
        """`_run`, where a namespace's own policies cannot spend what the cluster's steps need."""
        if not planned.step.namespace:
            return self._run(planned, result)
        if (chain := planned.step.chain) and type(scope := self._scope(chain)) is str:
            return scope  # judged for all of the chain's steps, and so not in the tenant's turn
        with self.door.tenants_turn(self.audit_seconds if result.mode is Mode.AUDIT else None) as deadline:
            why = self._run(planned, result)
            deadline.memory.left -= len(result.outcome.message)  # it can stop only the next rule
        return why

    def _run(
        self, planned: Planned, result: Result, begin: Callable[[Review, Door], None] | None = None
    ) -> str | None:
        """Fills in the result, or says why the rule does not match. With `begin`, it only starts the rule."""
        step, rule, review = planned.step, planned.rule, self.review
        door = self.door
        seconds = step.program.timeout
        if result.mode is Mode.AUDIT and self.audit_seconds is not None and not step.namespace:
            seconds = min(self.audit_seconds, seconds or self.audit_seconds)
            door = door.narrowed("", seconds, auditing=True)
        elif seconds is not None or step.namespace:
            door = door.narrowed(step.namespace, seconds)
        scope = self._scope(step.chain) if step.chain and step.chain.miss else None
        if type(scope) is str:
            return scope
        if rule.match and (why := rule.match(review, door)) is not None:
            return why
        if rule.pick_mode and not planned.mode:
            result.mode = rule.pick_mode(review, door)
        if isinstance(scope, Exception):
            raise scope
        evaluate = self._under_exceptions(planned, result) if planned.exemptions else rule.evaluate
        evaluate = as_raised(evaluate, rule, planned.mode)
        if result.mode is Mode.AUDIT and self.audit_seconds is not None and rule.needs_io:
            evaluate = _defer
        if rule.writes:
            door = door.narrowed(step.namespace, seconds)
            acts = result.mode is Mode.ENFORCE and not (review.dry_run or self.decision.denials)
            door.may_write = self.may_write and acts
        if begin:
            return begin(review, door) if evaluate is rule.evaluate else None
        if review.old_object and only_removes_finalizers(review):
            evaluate = _letting_finalizers_go(evaluate, planned)
        door.enforcing = result.mode is Mode.ENFORCE
        result.outcome = outcome = evaluate(review, door)
        if outcome.object is not None and review.phase is Phase.MUTATE and review.object is not None:
            if type(outcome.object) is not dict:
                raise EvaluationError("the mutated object is not a map")
            result.patch = derive_patch(review.object, outcome.object, door.deadline)
        return None

    def _run_on_parent(self, planned: Planned, paths: ReadPaths, result: Result) -> str | None:
        """`_run`, for a rule that is about the object of which the request writes a subresource."""
        review = self.review
        if self.write is None:
            subresource = subresource_of(review.route)
            assert subresource
            self.write = Write(review, subresource, self.door)
        if why := self.write.miss(paths, planned.exemptions):
            return why
        if result.mode is Mode.AUDIT and self.audit_seconds is not None and self.write.needs_lookup(paths):
            result.outcome = _defer(review, self.door)
            return None
        update = self.write.update_for(planned.rule, paths)
        if isinstance(update, str):
            return update
        why = self._run_on(update.review, planned, result)
        if why is None and result.status in _WRONG:

            def judge(review: Review, door: Door) -> Outcome:
                self._run_on(review, planned, trial := Result(planned.step, planned.rule, result.mode, PASS))
                return trial.outcome

            unchanged = update.without_the_write
            had_it = update.is_blameless(planned, result.outcome, judge(unchanged, self.door))
            if had_it and not brings_faults(judge, unchanged, update.review, self.door):
                result.outcome = skipped("the object had this violation before, and the write adds none")
        return why

    def _run_on(self, review: Review, planned: Planned, result: Result) -> str | None:
        """`_run` on another review, for which the chain's scope is judged anew."""
        kept = self.review, self.scopes
        self.review, self.scopes = review, {}
        try:
            return self._run_in_turn(planned, result)
        except EvaluationError as error:
            result.outcome = errored(str(error))
            return None
        finally:
            self.review, self.scopes = kept

    def _scope(self, chain: Chain) -> str | Exception | None:
        """Judged once, on the object as the chain first meets it."""
        if chain not in self.scopes and chain.miss:
            try:
                why = chain.miss(self.review, self.door)
                self.scopes[chain] = why and f"outside the scope of the chain {chain.name}: {why}"
            except Exception as error:
                self.scopes[chain] = error
        return self.scopes.get(chain)

    def _under_exceptions(self, planned: Planned, result: Result) -> Evaluate:
        rule, door = planned.rule, self.door
        in_force = [
            exemption
            for exemption in planned.exemptions
            if (exemption.detail is None or rule.relaxed)
            and exemption.match(self.review, door) is None
            and (exemption.ends is None or door.now() < exemption.ends)
        ]
        if not in_force:
            return rule.evaluate
        result.lifted_by = ", ".join(exemption.identity.short for exemption in in_force)
        if rule.relaxed and all(exemption.detail is not None for exemption in in_force):
            return rule.relaxed([exemption.detail for exemption in in_force])
        return lambda *_: skipped(f"lifted by the exception {result.lifted_by}")

    def _act_on(self, result: Result) -> None:
        outcome = result.outcome
        if result.patch and result.mode is Mode.ENFORCE and outcome.status is Status.PASS:
            self.review.forget()
            self.review = self.review.replace(object=outcome.object)
            self.last_change = result
        if result.denies:
            self.decision.denials.append(result)
        extras = outcome.warnings or outcome.audit_annotations or outcome.effects
        if outcome.status in _WRONG or result.patch or extras:
            self.decision.notable.append(result)

    def _unmatched(self, planned: Planned, why: str) -> None:
        if self.explain:
            mode = planned.mode or planned.rule.mode
            outcome = Outcome(Status.UNMATCHED, note=why)
            self.decision.results.append(Result(planned.step, planned.rule, mode, outcome))


def _defer(review: Review, door: Door) -> Outcome:
    return Outcome(Status.DEFERRED, note="it needs a lookup, so it runs after the reply")


def _letting_finalizers_go(evaluate: Evaluate, planned: Planned) -> Evaluate:
    """Keeps an object from being stuck in deletion for a violation that it already had."""

    def attempt(review: Review, door: Door) -> Outcome:
        try:
            return evaluate(review, door)
        except EvaluationError as error:
            return errored(str(error))

    def lenient(review: Review, door: Door) -> Outcome:
        outcome = attempt(review, door)
        # A rule about who may write is not about the object, so it holds.
        if outcome.status in _WRONG and not planned.rule.needs_user:
            unchanged = review.replace(object=review.old_object)
            had_it = attempt(unchanged, door).status is outcome.status
            if had_it and not brings_faults(attempt, unchanged, review, door):
                return skipped("the update only removes finalizers, and the object had this violation before")
        # With a patch, the validators would no longer see an update that only removes finalizers.
        return outcome if outcome.object is None else replace(outcome, object=None)

    return lenient


def _as_outcome(error: BaseException, result: Result) -> Outcome:
    if isinstance(error, EvaluationError | Abort):
        return errored(str(error)[:MAX_ERROR_LENGTH])
    # The error's own text may quote a Secret, so the log gets only its type and frames.
    frames = "".join(traceback.format_tb(error.__traceback__, limit=-12))
    log.error("The step %r crashed with %s\n%s", result.title, type(error).__name__, frames)
    return errored(f"the step crashed with {type(error).__name__}: {error}")
