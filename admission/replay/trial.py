"""Take one request through both phases of a release, and note where the record leaves the result open."""

from collections.abc import Callable

from admission.decision import Decision
from admission.replay.calls import Call, Request
from admission.replay.content import Contested, carry_over
from admission.replay.facts import LiveLookups, PastCluster
from admission.replay.findings import (
    Doubt,
    Finding,
    Part,
    finding_of,
    recorded_findings,
    recorded_mutation,
    recorded_output,
)
from admission.replay.masks import decide_watching
from admission.replay.plans import Excerpt, Plan, Plans, Work
from admission.review import Phase, Review
from admission.rule import Status
from admission.values import JsonObject, dig, with_value


class Trial:
    """Both releases share one, so that what they have in common is worked out once."""

    def __init__(
        self, request: Request, recorded: Callable[[int | None], Plans | None], live: LiveLookups | None
    ) -> None:
        self.request = request
        self.unredacted: list[Decision] = []
        """The decisions that had more to go on than the record, and so may have met a secret."""
        self._recorded = recorded
        self._live = live
        self._checked: dict[tuple[bytes, int], Part] = {}
        self._reviews: dict[int, Review] = {}

    def mutate(self, plans: Plans) -> Part:
        """Every round. A lone validating call's object stands in for the one that was sent."""
        rounds = self.request.mutating or self.request.calls
        whole = Part(object=rounds[0].review.object)
        for previous, call in zip((None, *rounds), rounds, strict=False):
            if previous:
                self._carry(whole, previous, call)
            if whole.doubt or whole.denies:
                break
            part = self._round(plans, call, whole.object)
            whole = Part(
                whole.findings + part.findings, part.doubt, part.object, whole.patches | part.patches
            )
        return whole

    def submitted(self, mutated: JsonObject | None) -> Part:
        """The object that the validators would get."""
        part, request = Part(object=mutated), self.request
        prefix = dig(mutated, "metadata", "generateName")
        if request.validating and request.mutating:
            self._carry(part, request.mutating[-1], request.validating)
        elif type(prefix) is str and not dig(mutated, "metadata", "name"):
            # The apiserver names the object between the phases.
            part.object = with_value(mutated, ("metadata", "name"), prefix[:58] + request.calls[0].id[-5:])
        return part

    def validate(self, plans: Plans, obj: JsonObject | None) -> list[Part]:
        """A part for each step: validators do not depend on each other."""
        call = self.request.calls[-1]
        kept = self._recorded_plan(call, Phase.VALIDATE, obj)
        parts = []
        for work in plans.of(Phase.VALIDATE, call.review.route):
            if (part := self._checked.get(key := (work.key, id(obj)))) is None:
                if kept and work.key in kept.keys:
                    part = Part(recorded_findings(call, work))
                else:
                    part = self._run(work, work.step.name, self._review(call, obj), call)
                    part.doubt = part.doubt and part.doubt._replace(enforces=work.enforces)
                self._checked[key] = part
            parts.append(part)
        return parts

    def _review(self, call: Call, obj: JsonObject | None) -> Review:
        if id(obj) not in self._reviews:
            self._reviews[id(obj)] = Review(call.review.request | {"object": obj}, Phase.VALIDATE)
        return self._reviews[id(obj)]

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

    def _recorded_plan(self, call: Call, phase: Phase, obj: JsonObject | None) -> Plan | None:
        """What ran in this call, if it ran on this object."""
        if call.review.phase is phase and obj is call.review.object:
            plans = self._recorded(call.release)
            return plans.of(phase, call.review.route) if plans else None
        return None

    def _round(self, plans: Plans, call: Call, obj: JsonObject | None) -> Part:
        plan = plans.of(Phase.MUTATE, call.review.route)
        if not plan:
            return Part(object=obj)
        ran = self._recorded_plan(call, Phase.MUTATE, obj) or Plan()
        if ran.keys == plan.keys and not (call.record["patch_redacted"] and call.allowed):
            return recorded_mutation(call, plan, call.output)
        part = self._run_mutators(plans, plan, call, obj)
        # Steps that are unchanged up to here need not be run again, and the doubt may be theirs.
        shared = 0
        while shared < min(len(ran), len(plan)) and ran[shared].key == plan[shared].key:
            shared += 1
        if not part.doubt or not shared or any(result.get("redacted") for result in call.eventful):
            return part
        head = recorded_mutation(call, plan[:shared], recorded_output(call, plan[:shared]))
        tail = self._run_mutators(plans, plan[shared:], call, head.object)
        return Part(head.findings + tail.findings, tail.doubt, tail.object, head.patches | tail.patches)

    def _run_mutators(
        self, plans: Plans, works: tuple[Work, ...], call: Call, obj: JsonObject | None
    ) -> Part:
        if not works:
            return Part(object=obj)
        review = Review(call.review.request | {"object": obj}, Phase.MUTATE)
        part = self._run(plans.joined(works), works[-1].step.name if len(works) == 1 else "", review, call)
        enforcing = tuple(work for work in works if work.enforces)
        if part.doubt and len(enforcing) < len(works):
            # Only the enforcing steps bear on the reply.
            doubt, part = part.doubt, self._run_mutators(plans, enforcing, call, obj)
            part.findings.append(Finding(doubt.title, "doubts", doubt.cause))
        return part

    def _run(self, excerpt: Excerpt, title: str, review: Review, call: Call) -> Part:
        if call.is_blank:
            return Part(doubt=Doubt(title, "the whole object is redacted, as a mutator can see Secrets"))
        cluster = PastCluster(self.request, call, self._live)
        read, decision = decide_watching(excerpt, review, cluster, call)
        if cause := (read and f"it reads {read}, which is redacted") or cluster.missing:
            culprit = next((result.title for result in decision.results if result.status is Status.ERROR), "")
            return Part(doubt=Doubt(culprit or title, cause))
        if cluster.went_live or call.release is None:
            self.unredacted.append(decision)
        patches = {r.title: r.patch for r in decision.results if r.patch}
        findings = [finding for result in decision.results if (finding := finding_of(result))]
        return Part(findings, None, decision.object if decision.patch else review.object, patches)
