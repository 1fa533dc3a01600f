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

_PASSED = Part()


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
        self._checked: dict[int, tuple[JsonObject | None, dict[bytes, Part]]] = {}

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
        """Validators do not depend on each other, so only those with no result on this object are run."""
        call = self.request.calls[-1]
        # The object is kept, so that its id stays its own.
        _, known = self._checked.setdefault(id(obj), (obj, {}))
        plan = plans.of(Phase.VALIDATE, call.review.route)
        if not known and (ran := self._recorded_plan(call, Phase.VALIDATE, obj)):
            known.update(dict.fromkeys(ran.keys, _PASSED))
            for work in ran if call.eventful else ():
                known[work.key] = Part(recorded_findings(call, work))
        if works := tuple(work for work in plan if work.key not in known):
            review = Review(call.review.request | {"object": obj}, Phase.VALIDATE)
            known.update(self._run_validators(plans, works, review, call))
        return [part for key in plan.keys if (part := known[key]) is not _PASSED]

    def _run_validators(
        self, plans: Plans, works: tuple[Work, ...], review: Review, call: Call
    ) -> dict[bytes, Part]:
        """Together, which is quicker, and one by one if it takes that to learn which is in doubt."""
        decision = self._decide(plans.joined(works), works[0].step.name, review, call)
        if isinstance(decision, Decision):
            parts = {work.key: _PASSED for work in works}
            for result in decision.results:
                if finding := finding_of(result):
                    key = next(work.key for work in works if work.gave(result))
                    parts[key] = Part([*parts[key].findings, finding])
            return parts
        if len(works) == 1:
            return {works[0].key: Part(doubt=decision._replace(enforces=works[0].enforces))}
        return {work.key: self._run_validators(plans, (work,), review, call)[work.key] for work in works}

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
        decision = self._decide(plans.joined(works), "" if works[1:] else works[0].step.name, review, call)
        if isinstance(decision, Decision):
            findings = [finding for result in decision.results if (finding := finding_of(result))]
            patches = {result.title: result.patch for result in decision.results if result.patch}
            return Part(findings, None, decision.object if decision.patch else obj, patches)
        # Only the enforcing steps bear on the reply.
        if len(enforcing := tuple(work for work in works if work.enforces)) == len(works):
            return Part(doubt=decision)
        part = self._run_mutators(plans, enforcing, call, obj)
        part.findings.append(Finding(decision.title, "doubts", decision.cause))
        return part

    def _decide(self, excerpt: Excerpt, title: str, review: Review, call: Call) -> Decision | Doubt:
        if call.is_blank:
            return Doubt(title, "the whole object is redacted, as a mutator can see Secrets")
        cluster = PastCluster(self.request, call, self._live)
        read, decision = decide_watching(excerpt, review, cluster, call)
        if cause := (read and f"it reads {read}, which is redacted") or cluster.missing:
            erred = (result.title for result in decision.results if result.status is Status.ERROR)
            return Doubt(next(erred, title), cause)
        if cluster.went_live or call.release is None:
            self.unredacted.append(decision)
        return decision
