"""What a release has done to a real request that the release before it would not have."""

from collections.abc import Callable
from functools import cache

from admission.engine.release import Release
from admission.kube.review import Phase
from admission.releases.step_changes import newly_enforcing
from admission.replay.calls import Request
from admission.replay.comparing import Comparison, Effect
from admission.replay.findings import title_of
from admission.replay.plans import Plans
from admission.replay.trial import Trial
from admission.rule import Mode, Status
from admission.spool.record import RecordedResult
from admission.spool.settings import MaskSettings


class SecondOpinion:
    """Rules go by their titles. `recorded` gives a past release by number, if it still compiles."""

    def __init__(
        self, before: Release, after: Release, masks: MaskSettings, recorded: Callable[[int], Release | None]
    ) -> None:
        recorded = cache(recorded)
        self._comparison = Comparison(before, after, masks=masks, recorded=recorded)
        self._before, self._after = self._comparison.current, self._comparison.draft
        self._changed = set(self._after.steps_not_in(self._before))
        self._stricter = {(s.name, s.policy and s.policy.full) for s in newly_enforcing(after, before)}

        @cache
        def plans_of(number: int | None) -> Plans | None:
            return Plans(release) if number is not None and (release := recorded(number)) else None

        self._plans_of = plans_of

    def is_telling(self, request: Request) -> bool:
        """Whether it puts a changed step to the test, if there is any."""
        route = request.calls[-1].review.route
        met = (work.step for phase in Phase for work in self._after.of(phase, route))
        return not self._changed or not self._changed.isdisjoint(met)

    def replayed_denials(self, request: Request) -> set[str]:
        """Those that a replay lists as new."""
        change = self._comparison.change(request)
        return (
            {f.title for f in change.findings} if change and change.effect is Effect.NEWLY_DENIED else set()
        )

    def new_denials(self, request: Request) -> set[str]:
        """A real denial by a changed step is new unless the release before is known to deny it too."""
        change = self._comparison.change(request)
        if change and change.effect is Effect.NEWLY_DENIED:
            return {finding.title for finding in change.findings}
        if change and change.effect is Effect.UNKNOWN and not request.calls[-1].allowed:
            return set(map(title_of, self._in_stricter_steps(request, Status.FAIL)))
        return set()

    def new_errors(self, request: Request) -> set[str]:
        """In the steps that have changed and enforce, whatever their failure policy made of it."""
        if not (errors := self._in_stricter_steps(request, Status.ERROR)):
            return set()
        last, trial = request.calls[-1].review, Trial(request, self._plans_of, None)
        parts = (trial.mutate(self._before), *trial.validate(self._before, last.object))
        old = {(finding.title, finding.message) for part in parts for finding in part.findings}
        enforced = {w.step.name for phase in Phase for w in self._before.of(phase, last.route) if w.enforces}
        return {
            title_of(error)
            for error in errors
            if error["step"] not in enforced or (title_of(error), error.get("message", "")) not in old
        }

    def _in_stricter_steps(self, request: Request, status: Status) -> list[RecordedResult]:
        return [
            result
            for call in request.calls
            for result in call.eventful
            if (result["status"], result["mode"]) == (status, Mode.ENFORCE)
            and (result["step"], result["policy"]) in self._stricter
        ]
