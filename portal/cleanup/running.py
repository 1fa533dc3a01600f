"""One run of a deleting policy, in slices, so that a long one holds up no other."""

import time
import uuid
from collections.abc import Callable
from dataclasses import asdict, dataclass, field

from django.db import transaction
from django.db.models import QuerySet

from admission.base.limits import Deadline
from admission.engine.decide import decide
from admission.engine.release import Release
from admission.engine.step import Step
from admission.kube.kinds import ApiResource
from admission.rule import Mode, Status
from admission.values import JsonObject
from portal.cleanup import applied, candidates
from portal.cleanup.clock import CarefulClock
from portal.cleanup.deleting import Deleter, Refused, settle_requests
from portal.cleanup.models import Cleanup, Deletion
from portal.cleanup.schedules import OF_LAST_RUN, deleting_of
from portal.cluster_policies.shadow import may_write
from portal.findings.lookups import Remembering
from portal.store.releases import live_release

SLICE_SECONDS = 20.0
MOST_LISTED = 1000
"""Of the objects that would be deleted, and of those that failed, in one run. The rest are only counted."""

_BEFORE_ITS_TIME = "the schedule has not come round yet"
_NO_CONSENT = "the policy is older than the upgrade that brought cleanup, and waits for consent"


class _Changed(Exception):
    """The policy is no longer as it was when the run began."""


@dataclass
class Progress:
    run: str
    only_lists: str
    """Why it deletes nothing, if so."""
    position: list[str] | None = None
    deleted: int = 0
    would_delete: int = 0
    failed: int = 0
    errors: list[str] = field(default_factory=list)


@dataclass
class Run:
    row: Cleanup
    steps: tuple[Step, ...]
    deleter: Deleter
    clock: CarefulClock
    alive: Callable[[], None]
    """Raises if another worker has taken over the job."""

    def advance(self) -> int:
        """Gives the number that it has deleted in this slice. Raises LookupFailed if the cluster is away."""
        api, context = self.deleter.api, self.deleter.context
        settle_requests(context.cluster, api, self.row.policy)
        progress = self._resume() if self.row.progress else self._begin()
        before, ends = progress.deleted, time.monotonic() + SLICE_SECONDS
        try:
            self._save(progress)
            for page in candidates.pages(api, self.steps, context.options.exclusions, progress.position):
                self._take(page, progress)
                if time.monotonic() > ends:
                    break
            else:
                self._end(progress)
        except _Changed:
            pass
        return progress.deleted - before

    def _resume(self) -> Progress:
        """The count is saved with each page, so after a crash only the record knows it."""
        row, progress = self.row, Progress(**self.row.progress)
        done = Deletion.objects.filter(cluster=row.cluster, state=Deletion.State.DELETED, policy=row.policy)
        progress.deleted = done.filter(run=progress.run).count()
        return progress

    def _begin(self) -> Progress:
        row, api, policy = self.row, self.deleter.api, self.steps[0].policy
        assert policy
        waits = applied.needs_consent(row, api, policy)
        self._unchanged().update(waits=waits)
        now, why = self.clock.now(), _BEFORE_ITS_TIME
        if row.by_label or row.due_at <= now:
            # From now, so that however many times were missed, one run makes up for all.
            row.since, row.due_at, why = now, deleting_of(self.steps).next_time(now), ""
        errors = candidates.unserved(api, self.steps[0])
        return Progress(uuid.uuid4().hex, _NO_CONSENT if waits else why, errors=errors)

    def _take(self, page: candidates.Page, progress: Progress) -> None:
        progress.errors += filter(None, [page.error])
        release, lookups, listed = self._in_force(), Remembering(self.deleter.lookups), []
        for obj in page.objects:
            review = candidates.review_of(obj, page.resource)
            decision = decide(release, review, lookups, deadline=Deadline(candidates.JUDGING_SECONDS))
            if (result := candidates.deciding_result(decision)) is None:
                continue
            record = self._record(obj, page.resource, release, progress)
            try:
                if result.status is not Status.PASS:
                    raise Refused(self.deleter.cause(decision, result))
                if why := self._why_not(result.mode, progress):
                    record.state, record.detail = Deletion.State.WOULD_DELETE, why
                    progress.would_delete += 1
                    listed += [record] * (progress.would_delete <= MOST_LISTED)
                else:
                    progress.deleted += self.deleter.delete(record, page.resource, self._may_delete)
            except Refused as refusal:
                record.state, record.detail = Deletion.State.FAILED, str(refusal)
                progress.failed += 1
                listed += [record] * (progress.failed <= MOST_LISTED)
        progress.position = page.position
        with transaction.atomic():
            self._save(progress)
            Deletion.objects.bulk_create(listed)

    def _why_not(self, mode: Mode, progress: Progress) -> str:
        if not may_write(self.deleter.context):
            return "Gatehouse is in shadow mode"
        return progress.only_lists if mode is Mode.ENFORCE else f"the step is in {mode}"

    def _may_delete(self) -> Release:
        self.alive()
        if not may_write(self.deleter.context):
            raise _Changed
        return self._in_force()

    def _in_force(self) -> Release:
        """With the exceptions of this moment. The row is read last, since it changes with the release."""
        live = live_release(self.row.cluster)
        if not self._unchanged().exists():
            raise _Changed
        return Release(live.number, self.steps, live.exemptions, deleting=True)

    def _record(
        self, obj: JsonObject, resource: ApiResource, release: Release, progress: Progress
    ) -> Deletion:
        metadata = obj["metadata"]
        return Deletion(
            cluster=self.row.cluster,
            policy=self.row.policy,
            release=release.number,
            run=progress.run,
            api_version=resource.api_version,
            resource=resource.resource,
            kind=resource.kind,
            namespace=metadata.get("namespace", ""),
            name=metadata["name"],
            uid=metadata.get("uid", ""),
            resource_version=metadata.get("resourceVersion", ""),
            is_local=bool(self.row.namespace) or self.row.by_label,
        )

    def _save(self, progress: Progress) -> None:
        self.alive()
        row = self.row
        if not self._unchanged().update(progress=asdict(progress), since=row.since, due_at=row.due_at):
            raise _Changed

    def _end(self, progress: Progress) -> None:
        row, now = self.row, self.clock.now()
        counts = {name: getattr(progress, name) for name in ("deleted", "would_delete", "failed")}
        error = "; ".join(dict.fromkeys(progress.errors))
        with transaction.atomic():
            if not self._unchanged().update(progress={}, is_listed=True, ran_at=now, error=error, **counts):
                return
            earlier = Deletion.objects.filter(cluster=row.cluster, policy=row.policy, state__in=OF_LAST_RUN)
            earlier.exclude(run=progress.run).delete()
        if (policy := self.steps[0].policy) and not progress.only_lists and may_write(self.deleter.context):
            applied.note_run(self.deleter.context, self.deleter.api, policy, now)

    def _unchanged(self) -> QuerySet[Cleanup]:
        return Cleanup.objects.filter(pk=self.row.pk, digest=self.row.digest)
