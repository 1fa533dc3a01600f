"""A cluster's stored requests since a roll-out reached it, judged by the previous release too."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from functools import cache
from uuid import UUID

from django.utils import timezone

from admission.replay.calls import Request
from admission.replay.surprises import SecondOpinion
from admission.spool.masking import Masks
from admission.spool.settings import MaskSettings
from admission.values import dig
from portal.base.nul import without_nul
from portal.log.ids import first_id_at, time_of
from portal.registration.silences import stored_until
from portal.replay.holds import unheld
from portal.replay.impact import USUAL_PERIOD
from portal.replay.reading import Traffic
from portal.replay.replaying import REPORT_EVERY, past_release
from portal.store.delivery import Delivery
from portal.store.models import Surprise, Visit
from portal.store.releases import compile_contents
from portal.store.rollouts import WATCHER

CALLS_AT_ONCE = 10_000
"""The job shares its queue with the cluster's other quick ones."""
NEWEST_CALLS = 2_000
"""Those that are judged ahead of their turn, so that a replica with a backlog hides no other's."""
SURPRISES_KEPT = 50
"""For each cluster and sort."""
SURPRISES_OF_A_KIND = 3
CLOCK_SLACK = timedelta(minutes=5)
"""A decision's time is its replica's."""
BETWEEN_CALLS = timedelta(seconds=10)
"""The time that a request's validating call is given to follow its mutating one."""

Sort = Surprise.Sort


@dataclass
class Judged:
    until: datetime
    requests: int = 0
    telling: int = 0
    surprises: list[Surprise] = field(default_factory=list)
    """Not saved yet."""
    lacks_forecast: bool = False
    """A new denial could not be held against the forecast, so nothing was counted."""


class Judge:
    """It writes nothing. What it works out of the forecast is left in the visit."""

    def __init__(
        self, visit: Visit, masks: MaskSettings, alive: Callable[[], None], *, patient: bool
    ) -> None:
        """`alive` is called now and then. Only if it is `patient` does it work out a long forecast."""
        self._patient, self._too_long = patient, set[str]()
        self._visit, self._cluster, self._masks, self._alive = visit, visit.cluster, masks, alive
        self._delivery = Delivery(WATCHER)
        self._between = cache(self._compare)
        self._opinion = self._between(visit.rollout.previous, visit.rollout.release)
        self._accepted = set(map(tuple, visit.rollout.accepted))
        self._known = list(visit.surprises.all())

    def run(self) -> Judged:
        """Only what every replica has sent is counted. The rest is judged again next time."""
        start = self._visit.judged_until or (self._visit.arrived_at or timezone.now()) - CLOCK_SLACK
        ids = Traffic(self._cluster, start).after(None).order_by("id").values_list("id", flat=True)
        whole = stored_until(self._cluster)
        judged = Judged(max(start, whole - BETWEEN_CALLS) if whole else start)
        if beyond := list(ids[CALLS_AT_ONCE : CALLS_AT_ONCE + 1]):
            judged.until = min(judged.until, time_of(beyond[0]) + timedelta(milliseconds=1))
        frontier = first_id_at(judged.until)
        for request in self._since_arrival(first_id_at(start), UUID(int=frontier.int - 1)):
            judged.requests += 1
            judged.telling += self._opinion.is_telling(request)
            self._judge(request, judged)
        if newest := list(ids.filter(id__gte=frontier).reverse()[:NEWEST_CALLS]):
            for request in self._since_arrival(newest[-1], newest[0]):
                self._judge(request, judged)
        return Judged(start, surprises=judged.surprises, lacks_forecast=True) if self._too_long else judged

    def _judge(self, request: Request, judged: Judged) -> None:
        call = request.calls[-1]
        route, decision = call.review.route, UUID(call.id)
        namespace = without_nul(route.namespace)
        if rules := self._opinion.new_errors(request):
            sort = Sort.ERROR
        else:
            sort, rules = Sort.DENIAL, self._opinion.new_denials(request)
            rules = {rule for rule in rules if not self._is_expected(without_nul(rule), namespace)}
        name = call.review.name or dig(call.review.subject, "metadata", "generateName") or ""
        for rule in sorted(map(without_nul, rules)):
            of_sort = [one for one in self._known if one.sort == sort]
            alike = [one.decision for one in of_sort if (one.rule, one.namespace) == (rule, namespace)]
            is_known = any(UUID(one.id) in alike for one in request.calls)
            if not is_known and len(alike) < SURPRISES_OF_A_KIND and len(of_sort) < SURPRISES_KEPT:
                what = without_nul(f"{route.operation} {route.kind} {name}".strip())[:600]
                surprise = Surprise(
                    visit=self._visit,
                    sort=sort,
                    rule=rule,
                    namespace=namespace,
                    decision=decision,
                    request=what,
                )
                self._known.append(surprise)
                judged.surprises.append(surprise)

    def _is_expected(self, rule: str, namespace: str) -> bool:
        if (rule, namespace) in self._accepted:
            return True
        forecast = self._visit.forecast
        if namespace not in forecast:
            if namespace in self._too_long or not (self._patient or self._is_quick(namespace)):
                self._too_long.add(namespace)
                return True  # for now: the request is judged again
            forecast[namespace] = sorted(map(without_nul, self._forecast(namespace)))
        return rule in forecast[namespace]

    def _is_quick(self, namespace: str) -> bool:
        since = self._visit.rollout.published.created_at - USUAL_PERIOD
        calls = Traffic(self._cluster, since, [namespace] if namespace else None).after(None)
        return calls[: CALLS_AT_ONCE + 1].count() <= CALLS_AT_ONCE

    def _forecast(self, namespace: str) -> set[str]:
        """What the publish page showed, for this release and for those whose roll-outs it has superseded.

        So a denial that halted an earlier roll-out is not taken for expected because it is in the log by now.
        """
        rollout, found = self._visit.rollout, set[str]()
        visits = Visit.objects.filter(cluster=self._cluster, rollout__pk__lte=rollout.pk)
        for visit in visits.select_related("rollout__published").order_by("-rollout_id"):
            if visit.rollout != rollout and visit.rollout.state != rollout.State.SUPERSEDED:
                break
            published = visit.rollout.published
            opinion, until = self._between(visit.before, published.number), published.created_at
            traffic = Traffic(self._cluster, namespaces=[namespace] if namespace else None)
            for request in self._requests(traffic, first_id_at(until - USUAL_PERIOD), first_id_at(until)):
                last = request.calls[-1]
                if last.review.route.namespace == namespace and (last.release or 0) < published.number:
                    found |= opinion.replayed_denials(request)
        return found

    def _compare(self, previous: int, following: int) -> SecondOpinion:
        """Both with the cluster's own documents as they are now, and no hold on what has changed."""
        before, after = (self._delivery.contents_in(self._cluster, n) for n in (previous, following))
        after = unheld(before, after).contents
        # No stored release has such a number, so neither is taken for the one that made a record.
        releases = compile_contents(replace(before, holds=after.holds), -1), compile_contents(after, -2)
        return SecondOpinion(*releases, self._masks, past_release)

    def _since_arrival(self, first: UUID, last: UUID) -> Iterator[Request]:
        requests = self._requests(Traffic(self._cluster), first, last)
        return (one for one in requests if (one.calls[-1].release or 0) >= (self._visit.release or 0))

    def _requests(self, traffic: Traffic, first: UUID, last: UUID) -> Iterator[Request]:
        if first > last:
            return
        for count, request in enumerate(traffic.requests(first, last, Masks(self._masks)), 1):
            if count % REPORT_EVERY == 0:
                self._alive()
            yield request
