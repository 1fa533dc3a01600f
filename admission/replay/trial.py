"""Take one request through both phases of a release, and note where the record leaves the result open."""

from collections.abc import Callable
from dataclasses import dataclass

from admission.engine.decide import decide
from admission.engine.decision import Decision
from admission.engine.reinvocation import as_reinvoked
from admission.kube.review import Phase, Review
from admission.replay.calls import Call, Request
from admission.replay.content import Contested, carry_over
from admission.replay.facts import PastCluster
from admission.replay.findings import (
    Doubt,
    Part,
    RuleAction,
    finding_of,
    recorded_checks,
    recorded_mutation,
    recorded_output,
)
from admission.replay.live import LiveLookups
from admission.replay.masks import Masked, first_reader, masked_places
from admission.replay.plans import Plan, Plans
from admission.rule import PASS, Status
from admission.values import JsonObject, dig, with_value

_NOTHING = Plan()


@dataclass(slots=True)
class _Checked:
    """What is known of the validators on one object."""

    object: JsonObject | None
    """Kept, so that its id stays its own."""
    done: frozenset[str]
    parts: dict[str, Part]
    """Of the works that did more than pass."""


class Trial:
    """Both releases share one, so that what they have in common is worked out once."""

    def __init__(
        self, request: Request, recorded: Callable[[int | None], Plans | None], live: LiveLookups | None
    ) -> None:
        self.request = request
        self._recorded = recorded
        self._live = live
        self._checked: dict[int, _Checked] = {}

    def mutate(self, plans: Plans) -> Part:
        """Every round. A lone validating call's object stands in for the one that was sent."""
        previous, *later = self.request.mutating or self.request.calls
        whole = self._round(plans, previous, previous.review.object)
        for call in later:
            self._carry(whole, previous, call)
            if whole.doubt or whole.denies:
                break
            part, previous = self._round(plans, call, whole.object), call
            whole = Part(
                whole.findings + part.findings, part.doubt, part.object, whole.patches | part.patches
            )
        return whole

    def submitted(self, mutated: JsonObject | None) -> Part:
        """The object that the validators would get."""
        part, request = Part(object=mutated), self.request
        if request.validating and request.mutating:
            self._carry(part, request.mutating[-1], request.validating)
            return part
        prefix = dig(mutated, "metadata", "generateName")
        if type(prefix) is str and not dig(mutated, "metadata", "name"):
            # The apiserver names the object between the phases.
            part.object = with_value(mutated, ("metadata", "name"), prefix[:58] + request.calls[0].id[-5:])
        return part

    def validate(self, plans: Plans, obj: JsonObject | None) -> list[Part]:
        """Validators do not depend on each other, so only those with no result on this object are run."""
        call = self.request.calls[-1]
        if (known := self._checked.get(id(obj))) is None:
            ran = self._recorded_plan(call, Phase.VALIDATE, obj)
            known = self._checked[id(obj)] = _Checked(obj, ran.key_set, recorded_checks(call, ran))
        plan = plans.of(Phase.VALIDATE, call.review.route)
        if not plan.key_set <= known.done:
            rest = plans.joined(tuple([w for w in plan if w.key not in known.done])) if known.done else plan
            review = call.review.in_phase(Phase.VALIDATE, obj)
            known.parts |= self._run_validators(plans, rest, review, call)
            known.done = known.done | rest.key_set if known.done else rest.key_set
        return [known.parts[key] for key in plan.keys if key in known.parts] if known.parts else []

    def _run_validators(self, plans: Plans, plan: Plan, review: Review, call: Call) -> dict[str, Part]:
        """Together, which is quicker, and one by one if it takes that to learn which is in doubt."""
        decision = self._decide(plan, plan[0].step.name, review, call)
        parts: dict[str, Part] = {}
        if isinstance(decision, Decision):
            for result in decision.results:
                if result.outcome is not PASS and (finding := finding_of(result)):
                    parts.setdefault(plan.by_rule[result.step, id(result.rule)].key, Part()).findings.append(
                        finding
                    )
        elif len(plan) == 1:
            parts[plan[0].key] = Part(doubt=decision._replace(enforces=plan[0].enforces))
        else:
            for work in plan:
                parts |= self._run_validators(plans, plans.joined((work,)), review, call)
        return parts

    def _carry(self, part: Part, previous: Call, following: Call) -> None:
        recorded = Part(object=previous.output)
        if previous.record["patch_redacted"]:
            then = self._recorded(previous.release)
            unknown = Part(doubt=Doubt("", "the recorded patch is redacted"))
            recorded = self._round(then, previous, previous.review.object) if then else unknown
        if recorded.doubt:
            part.doubt = recorded.doubt
            return
        try:
            part.object = carry_over(recorded.object, part.object, following.review.object)
        except Contested as place:
            part.doubt = Doubt("", f"the apiserver or another webhook also sets {place}")

    def _recorded_plan(self, call: Call, phase: Phase, obj: JsonObject | None) -> Plan:
        """What ran in this call, if it ran on this object."""
        if (
            call.review.phase is phase
            and obj is call.review.object
            and (plans := self._recorded(call.release))
        ):
            return plans.of(phase, call.review.route)
        return _NOTHING

    def _round(self, plans: Plans, call: Call, obj: JsonObject | None) -> Part:
        plan = plans.of(Phase.MUTATE, call.review.route)
        if not plan:
            return Part(object=obj)
        ran = self._recorded_plan(call, Phase.MUTATE, obj)
        if ran.keys == plan.keys and not (call.record["patch_redacted"] and call.allowed):
            return recorded_mutation(call, plan, call.output)
        part = self._run_mutators(plans, plan, call, obj)
        # Steps that are unchanged up to here need not be run again, and the doubt may be theirs.
        shared = 0
        while shared < min(len(ran), len(plan)) and ran[shared].key == plan[shared].key:
            shared += 1
        if not part.doubt or not shared or any(result.get("redacted") for result in call.eventful):
            return part
        unchanged = plans.joined(plan[:shared])
        head = recorded_mutation(call, unchanged, recorded_output(call, unchanged))
        tail = self._run_mutators(plans, plans.joined(plan[shared:]), call, head.object)
        return Part(head.findings + tail.findings, tail.doubt, tail.object, head.patches | tail.patches)

    def _run_mutators(self, plans: Plans, plan: Plan, call: Call, obj: JsonObject | None) -> Part:
        if not plan:
            return Part(object=obj)
        review = call.review.in_phase(Phase.MUTATE, obj)
        if call is not self.request.calls[0]:
            review = as_reinvoked(review)
        decision = self._decide(plan, "" if plan[1:] else plan[0].step.name, review, call)
        if isinstance(decision, Decision):
            findings = [finding for result in decision.results if (finding := finding_of(result))]
            patches = {result.title: result.patch for result in decision.results if result.patch}
            return Part(findings, None, decision.object if decision.patch else obj, patches)
        # Only the enforcing steps bear on the reply.
        if len(enforcing := tuple(work for work in plan if work.enforces)) == len(plan):
            return Part(doubt=decision)
        part = self._run_mutators(plans, plans.joined(enforcing), call, obj)
        part.findings.append(RuleAction(decision.title, "doubts", decision.cause))
        return part

    def _masked_by(self, call: Call) -> Masked:
        """A replayed object has parts of each call up to this one."""
        calls = self.request.calls
        return masked_places(
            path for one in calls[: calls.index(call) + 1] for path in one.record["redacted"]
        )

    def _decide(self, plan: Plan, title: str, review: Review, call: Call) -> Decision | Doubt:
        if call.is_blank:
            return Doubt(title, "the whole object is redacted, as a mutator can see Secrets")
        rules = plan.excerpt.planned_rules
        cluster = PastCluster(self.request, call, self._live, rules)
        decision = decide(plan.excerpt, review, cluster)
        if reader := first_reader(rules, decision, self._masked_by(call) | masked_places(cluster.masked)):
            return Doubt(reader.rule, f"it reads {reader.place}, which is redacted")
        if cluster.missing:
            erred = (result.title for result in decision.results if result.status is Status.ERROR)
            return Doubt(next(erred, title), cluster.missing)
        return decision
