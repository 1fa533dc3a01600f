"""What becomes of one request under the draft, beside the current release."""

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import StrEnum
from functools import lru_cache

from admission.cluster.queries import AnswerSource
from admission.engine.release import Release
from admission.kube.review import Phase, Route
from admission.replay.calls import Request
from admission.replay.findings import Doubt, Part, RuleAction
from admission.replay.live import LiveLookups
from admission.replay.masks import may_be_same
from admission.replay.plans import Plans
from admission.replay.trial import Trial
from admission.spool.settings import MaskSettings
from admission.values import JsonObject, same


class Effect(StrEnum):
    """A request has the first of these that holds."""

    NEWLY_DENIED = "newly_denied"
    NEWLY_ALLOWED = "newly_allowed"
    UNKNOWN = "unknown"
    PATCH_CHANGED = "patch_changed"
    NEWLY_FLAGGED = "newly_flagged"
    """Allowed, with a new warning or audit finding."""


@dataclass(slots=True)
class Change:
    effect: Effect
    findings: list[RuleAction]
    """The rules behind it."""
    objects: tuple[JsonObject | None, JsonObject | None] = (None, None)
    """As the current release and the draft mutate it."""


@dataclass(slots=True)
class _Side:
    mutation: Part
    checks: list[Part] = field(default_factory=list)

    def findings(self, what: str) -> list[RuleAction]:
        return [f for part in (self.mutation, *self.checks) for f in part.findings if f.what == what]

    def doubts(self, *, enforcing: bool) -> dict[int, Doubt]:
        """By part. The two sides share a part where one step meets one object."""
        parts = (self.mutation, *self.checks)
        return {id(part): part.doubt for part in parts if part.doubt and part.doubt.enforces is enforcing}


class Comparison:
    """`recorded` gives a past release by number, or None if it no longer compiles."""

    def __init__(
        self,
        current: Release,
        draft: Release,
        *,
        masks: MaskSettings,
        recorded: Callable[[int], Release | None] = lambda _: None,
        live: AnswerSource | None = None,
        for_existing: bool = False,
    ) -> None:
        self.current = Plans(current, for_existing=for_existing)
        self.draft = Plans(draft, for_existing=for_existing)
        self.masks = masks
        self._live = LiveLookups(live, masks, current) if live else None

        @lru_cache(maxsize=16)
        def plans_of(number: int | None) -> Plans | None:
            if number == current.number:
                return self.current
            return Plans(release) if number is not None and (release := recorded(number)) else None

        self._plans_of = plans_of

    def change(self, request: Request) -> Change | None:
        calls = request.calls
        same_mutators = self._is_unchanged(Phase.MUTATE, calls[0].review.route)
        if same_mutators and self._is_unchanged(Phase.VALIDATE, calls[-1].review.route):
            return None
        if request.ambiguous and not same_mutators:
            return _unknown(Doubt("", "several mutating calls fit its validating call"))
        trial = Trial(request, self._plans_of, self._live)
        if same_mutators and self._mutated_as_now(request):
            obj = calls[-1].review.object
            unmutated = Part(object=obj)
            before, after = (_Side(unmutated, trial.validate(p, obj)) for p in (self.current, self.draft))
        else:
            before, after = self._through_both_phases(trial, same_mutators)
        return _change_between(before, after)

    def _is_unchanged(self, phase: Phase, route: Route) -> bool:
        return self.current.of(phase, route).keys == self.draft.of(phase, route).keys

    def _mutated_as_now(self, request: Request) -> bool:
        """Whether the validating call's object is the work of today's mutators."""
        if not request.validating or not request.mutating:
            return False
        call = request.mutating[-1]
        then, route = self._plans_of(call.release), call.review.route
        now = self.current.of(Phase.MUTATE, route)
        return then is not None and then.of(Phase.MUTATE, route).keys == now.keys

    def _through_both_phases(self, trial: Trial, same_mutators: bool) -> tuple[_Side, _Side]:
        before = _Side(trial.mutate(self.current))
        after = _Side(before.mutation if same_mutators else trial.mutate(self.draft))
        submitted, differ = None, _differ(before, after)
        for side, plans in ((before, self.current), (after, self.draft)):
            if side.mutation.denies:
                continue
            if side.mutation.doubt:
                # A copy: even where the mutators are the same, different validators would follow them.
                side.checks = [Part(doubt=side.mutation.doubt)]
                continue
            if submitted is None or differ:
                submitted = trial.submitted(side.mutation.object)
            side.checks = (
                [Part(doubt=submitted.doubt)] if submitted.doubt else trial.validate(plans, submitted.object)
            )
        return before, after


def _differ(before: _Side, after: _Side) -> bool:
    old, new = before.mutation.object, after.mutation.object
    return old is not new and (old != new or not same(old, new))  # `!=` is quicker, but takes true for 1


def _change_between(before: _Side, after: _Side) -> Change | None:
    denied_before, denied_after = before.findings("denies"), after.findings("denies")
    if denied_before and denied_after:
        return None
    # A denial settles a side. A doubt that both sides have cannot make them differ, unless one is denied.
    open_before = {} if denied_before else before.doubts(enforcing=True)
    open_after = {} if denied_after else after.doubts(enforcing=True)
    if differing := _unshared(open_after, open_before) or _unshared(open_before, open_after):
        return _unknown(*differing)
    objects = (before.mutation.object, after.mutation.object)
    if denied_after:
        return Change(Effect.NEWLY_DENIED, denied_after, (None, None) if after.mutation.denies else objects)
    if denied_before:
        return Change(
            Effect.NEWLY_ALLOWED, denied_before, (None, None) if before.mutation.denies else objects
        )
    if _differ(before, after):
        old, new = before.mutation.patches, after.mutation.patches
        writers = dict.fromkeys(f.title for side in (after, before) for f in side.findings("patches"))
        titles = [title for title in writers if old.get(title) != new.get(title)] or list(writers)
        if may_be_same(*objects):
            return _unknown(*(Doubt(title, "it sets a value that is redacted") for title in titles or [""]))
        return Change(Effect.PATCH_CHANGED, [RuleAction(title, "patches") for title in titles], objects)
    return _change_in_flags(before, after)


def _change_in_flags(before: _Side, after: _Side) -> Change | None:
    open_before = before.doubts(enforcing=False)
    doubts = _unshared(after.doubts(enforcing=False), open_before)
    doubts += (
        Doubt(f.title, f.message) for f in after.findings("doubts") if f not in before.findings("doubts")
    )
    if doubts:
        return _unknown(*doubts)
    known = {f.title for f in before.findings("flags")} | {doubt.title for doubt in open_before.values()}
    new = [finding for finding in after.findings("flags") if finding.title not in known]
    return Change(Effect.NEWLY_FLAGGED, new) if new else None


def _unshared(doubts: dict[int, Doubt], others: dict[int, Doubt]) -> list[Doubt]:
    return [doubt for key, doubt in doubts.items() if key not in others]


def _unknown(*doubts: Doubt) -> Change:
    findings = (RuleAction(doubt.title, "doubts", doubt.cause) for doubt in doubts)
    return Change(Effect.UNKNOWN, list(dict.fromkeys(findings)))
