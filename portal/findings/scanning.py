"""Judge the objects that exist, a page at a time. A scan changes nothing in the cluster."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import asdict, dataclass, field
from datetime import datetime

from django.db import transaction
from django.utils import timezone

from admission.base.errors import Invalid, PolicyError
from admission.base.limits import Deadline
from admission.cluster.api import PAGE_SIZE
from admission.cluster.discovery import discover
from admission.cluster.live import LiveCluster, open_cluster
from admission.engine.decide import decide
from admission.engine.release import Release
from admission.kube.manifest_review import manifest_review
from admission.kube.review import Phase
from admission.releases.existing_objects import Batch, existing_objects, targets_of
from admission.spool.redaction import Redactor
from admission.spool.settings import MaskSettings
from admission.targets import Target
from admission.values import JsonObject
from portal.clusters.context import ClusterContext
from portal.clusters.models import FIRST_ID, Cluster
from portal.config.sections import FindingSettings
from portal.findings import lifecycle
from portal.findings.checked_rules import scanned_part
from portal.findings.lookups import Remembering
from portal.findings.models import SCAN_JOB, LastScan, Subject
from portal.findings.object_results import UNWATCHED, Reference, Sighting, verdicts_of
from portal.jobs.handlers import Attempt, JobFailed
from portal.jobs.models import Job, JobSchedule
from portal.jobs.starting import start_job
from portal.store.releases import live_number, live_release
from portal.store.server_flags import has_connection, known_exclusions

AFTER_PUBLISH_SECONDS = 2
RETRY_SECONDS = 60


@dataclass
class Position:
    """How far a scan has come. Its times are in ISO 8601."""

    release: int
    cluster: str
    started: str
    excluded: list[str]
    objects: int = 0
    resume: str = ""
    listed_from: str = ""
    """When the resource at hand was first asked for. All of its pages show the cluster of that moment."""
    not_listed: dict[str, str] = field(default_factory=dict)
    """Why, by `resource.group`. The findings of these stay as they were."""


def start_scan(by: str = "", *, cluster: Cluster) -> Job:
    return start_job(SCAN_JOB, cluster=cluster, by=by, slow=True)


def last_scan(cluster: Cluster) -> LastScan | None:
    return LastScan.objects.filter(cluster=cluster).first()


def failed_scan(cluster: Cluster) -> Job | None:
    """The newest scan that has ended, if it failed."""
    ended = Job.objects.filter(cluster=cluster, name=SCAN_JOB).exclude(finished_at=None).first()
    return ended if ended and ended.state == Job.State.FAILED else None


def is_current(cluster: Cluster, scan: LastScan | None) -> bool:
    """Whether it was made with the live release."""
    return scan is not None and scan.result.get("release") == live_number(cluster)


def scan_period(schedule: JobSchedule, usual: float) -> float:
    if schedule.failed:
        return min(usual, RETRY_SECONDS)
    return usual if is_current(schedule.cluster, last_scan(schedule.cluster)) else AFTER_PUBLISH_SECONDS


def run_scan(
    attempt: Attempt,
    context: ClusterContext,
    settings: FindingSettings,
    masks: MaskSettings,
    page_size: int = PAGE_SIZE,
) -> JsonObject:
    """Goes on from the job's checkpoint, and starts again if a release is published meanwhile."""
    cluster, checkpoint = context.cluster, attempt.job.checkpoint
    before = last.result.get("objects") if (last := last_scan(cluster)) else None
    with closing(open_cluster(context.connection)) as live:
        if not isinstance(live, LiveCluster):
            raise JobFailed(
                "there is no cluster to scan; start the workers with --kubeconfig or --in-cluster"
            )
        while True:
            release, now = live_release(cluster), timezone.now().isoformat()
            name, excluded = settings.cluster_name or live.api.host, known_exclusions(cluster).exclusions
            position = Position(release.number, name, now, excluded)
            if checkpoint.get("release") == release.number:
                position = Position(**checkpoint)
            for _ in _Scanner(cluster, live, release, position, masks).pages(page_size):
                expected = max(before, position.objects) if before else None
                attempt.progress(position.objects, expected, asdict(position))
                if live_number(cluster) != release.number:
                    break
            else:
                return _end(attempt, position)


@transaction.atomic
def _end(attempt: Attempt, position: Position) -> JsonObject:
    result = asdict(position)
    attempt.progress(position.objects, position.objects)
    LastScan.objects.update_or_create(
        {"finished_at": timezone.now(), "result": result}, cluster=attempt.cluster
    )
    return result


class _Scanner:
    def __init__(
        self, cluster: Cluster, live: LiveCluster, release: Release, position: Position, masks: MaskSettings
    ) -> None:
        self.cluster = cluster
        self.api = live.api
        self.lookups = Remembering(live)
        self.release = release
        self.part = scanned_part(release)
        self.position = position
        self.redactor = Redactor(masks)

    def pages(self, size: int) -> Iterator[None]:
        """Yields when a page is recorded and the position has moved past it."""
        position = self.position
        # Kinds that only admissions have judged are listed too, to learn which objects have gone.
        present = Subject.objects.filter(cluster=self.cluster, gone=False)
        known = set(present.values_list("group", "resource").distinct())
        targets = targets_of(self.part) | {Target(group=group, resource=name) for group, name in known}
        if not targets:
            return
        self._note_silent_groups(targets)
        position.listed_from = position.listed_from or position.started
        for batch in existing_objects(self.api, targets, resume=position.resume, page_size=size):
            if (batch.resource.group, batch.resource.resource) not in UNWATCHED:
                self._take(batch)
            position.resume = batch.token
            if batch.token.endswith(" "):  # the resource's last page
                position.listed_from = timezone.now().isoformat()
            yield
        self._note_silent_groups(targets)
        for group, name in known:
            if not {_title(name, group), _title("*", group)} & position.not_listed.keys():
                subjects = present.filter(group=group, resource=name)
                lifecycle.mark_deleted(self.cluster, subjects, datetime.fromisoformat(position.started))

    def _note_silent_groups(self, targets: set[Target]) -> None:
        """Their kinds may be missing from discovery, which must not pass for a deletion."""
        for group in discover(self.api, Deadline()).unknown_groups:
            if any(t.group == group or "*" == t.group == t.resource == t.kind for t in targets):
                self.position.not_listed[_title("*", group)] = "the server behind this group does not answer"

    def _take(self, batch: Batch) -> None:
        position, resource = self.position, batch.resource
        if batch.error:
            position.not_listed[_title(resource.resource, resource.group)] = batch.error
        route = {"group": resource.group, "version": resource.version, "resource": resource.resource}
        time, sightings = datetime.fromisoformat(position.listed_from), []
        for obj in batch.objects:
            review = manifest_review(obj, Phase.VALIDATE, resource=route)
            sighting = Sighting(self.cluster.pk, Reference.of(review), time, self.release.number, whole=True)
            if review.namespace not in position.excluded:
                decision = decide(self.part, review, self.lookups)
                sighting.verdicts = verdicts_of(decision, self.redactor, self.release)
                position.objects += 1
            sightings.append(sighting)
        lifecycle.record(self.cluster, sightings, with_events=True)


def _title(resource: str, group: str) -> str:
    return f"{resource}.{group}".removesuffix(".")


def start_scans(by: str, clusters: Sequence[Cluster]) -> list[Job]:
    """Of several, only those for which the workers have a kubeconfig. Raises Invalid if that leaves none."""
    if clusters[1:] or clusters[0].pk != FIRST_ID:
        clusters = [one for one in clusters if not one.removed_at and has_connection(one)]
    if not clusters:
        fix = "mount one for them"
        raise Invalid([PolicyError("the workers have no kubeconfig to scan with", fix=fix)])
    return [start_scan(by, cluster=cluster) for cluster in clusters]
