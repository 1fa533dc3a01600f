"""A replay in the background: one job divides it, a job runs each part, and the last adds them up."""

from collections.abc import Callable, Collection, Iterable
from datetime import datetime
from functools import partial

import orjson
from django.db import transaction

from admission.base.errors import Invalid, PolicyError
from admission.cluster.connection import Connection
from admission.documents.document import Document
from admission.releases.linking import compile_release
from admission.replay.tally import Tally
from admission.spool.record import json_bytes
from admission.spool.settings import MaskSettings
from admission.values import Json
from portal.base.paging import each_row
from portal.clusters.models import Cluster, active_clusters
from portal.jobs.handlers import Attempt, JobFailed
from portal.jobs.starting import start_job
from portal.replay.holds import without_holds_on_changes
from portal.replay.models import Part, Replay
from portal.replay.reading import Traffic
from portal.replay.replaying import Setting
from portal.store.models import Revision
from portal.store.proposals import Proposal
from portal.store.releases import compile_contents, compiled_release, live_number
from portal.store.selection import with_changes

DIVIDE_JOB = "replay"
PART_JOB = "replay-part"
PART_CALLS = 20_000
REPLAYS_KEPT = 500


def start_replay(
    cluster: Cluster,
    revisions: Iterable[Revision],
    *,
    unstored: Proposal | None = None,
    by: str = "",
    since: datetime | None = None,
    namespaces: Collection[str] | None = None,
    live: bool = False,
    existing: bool = False,
) -> Replay:
    """Replays the live release plus these revisions. Raises Invalid if that could not be published.

    With `namespaces`, nothing from outside them is read, counted or shown. `unstored` is from
    `propose_files`, and stands in for revisions.
    """
    if live and namespaces is not None:
        cause = "a replay that is limited to namespaces cannot make live lookups"
        raise Invalid([PolicyError(cause, fix="replay with the recorded facts")])
    revisions, base = list(revisions), live_number(cluster)
    proposed = unstored.contents if unstored else with_changes(cluster, revisions, base=base)
    compile_contents(proposed)
    contents, held = without_holds_on_changes(base, proposed, namespaces)
    with transaction.atomic():
        replay = Replay.objects.create(
            cluster=cluster,
            base=base,
            documents_json=_text([one.body for one in contents.documents()]) if unstored else "",
            since=since,
            namespaces=None if namespaces is None else sorted(namespaces),
            live=live,
            existing=existing,
            held=held,
            requested_by=by,
        )
        replay.revisions.set(revisions)
        replay.job = start_job(DIVIDE_JOB, {"replay": replay.pk}, cluster=cluster, by=by, slow=True)
        replay.save(update_fields=("job",))
        kept = REPLAYS_KEPT + 2 * (active_clusters().count() - 1)  # a forecast has one for each cluster
        Replay.objects.filter(pk__lte=replay.pk - kept).delete()
    return replay


def divide(attempt: Attempt, connection: Connection, masks: MaskSettings) -> None:
    if (replay := Replay.objects.filter(pk=attempt.job.arguments["replay"]).first()) is None:
        return
    if not connection.has_cluster and (replay.existing or (replay.live and not connection.allowed_hosts)):
        what = "existing objects" if replay.existing else "live lookups"
        raise JobFailed(f"{what} need a cluster, and the workers have no connection to one")
    spans = Traffic(attempt.cluster, replay.since, replay.namespaces).spans(PART_CALLS)
    parts = [Part(replay=replay, **span._asdict()) for span in spans]
    parts += [Part(replay=replay, existing=True)] if replay.existing else []
    with transaction.atomic():
        if not _locked(replay).result_json and not replay.parts.exists():
            Replay.objects.filter(pk=replay.pk).update(last_call=spans[-1].last if spans else None)
            for part in Part.objects.bulk_create(parts):
                job = start_job(
                    PART_JOB, {"part": part.pk}, cluster=attempt.cluster, by=replay.requested_by, slow=True
                )
                Part.objects.filter(pk=part.pk).update(job=job)
    _finish(replay, partial(_setting, attempt.cluster, replay, connection, masks))


def run_part(attempt: Attempt, connection: Connection, masks: MaskSettings) -> None:
    """After a crash a span starts again, and existing objects go on from their last page."""
    row = Part.objects.filter(pk=attempt.job.arguments["part"])
    if (part := row.select_related("replay").first()) is None:
        return
    setting = _setting(attempt.cluster, part.replay, connection, masks)
    if not part.done:
        if part.first and part.last:
            tally = setting.replay_span(part.first, part.last, lambda done: attempt.progress(done, part.size))
            row.update(found_json=_text(tally.to_json()), done=True)
        else:
            for checkpoint in setting.replay_existing(orjson.loads(part.found_json)):
                attempt.progress(checkpoint["tally"]["total"])
                row.update(found_json=_text(checkpoint))
            row.update(done=True)
    _finish(part.replay, lambda: setting)


def _finish(replay: Replay, setting: Callable[[], Setting]) -> None:
    if replay.parts.filter(done=False).exists():
        return
    tally, existing = Tally(), None
    for part in each_row(replay.parts.all(), size=10):
        if part.existing:
            existing = orjson.loads(part.found_json)
        else:
            tally.add(orjson.loads(part.found_json))
    result = _text(setting().result(tally, existing))
    with transaction.atomic():
        # Two parts may end together. The parts go only with a result, so the first result is whole.
        if not _locked(replay).result_json:
            Replay.objects.filter(pk=replay.pk).update(result_json=result, documents_json="")
            replay.parts.all().delete()


def _locked(replay: Replay) -> Replay:
    return Replay.objects.select_for_update().get(pk=replay.pk)


def _setting(cluster: Cluster, replay: Replay, connection: Connection, masks: MaskSettings) -> Setting:
    if replay.documents_json:
        draft = compile_release(map(Document, orjson.loads(replay.documents_json)), replay.base + 1)
    else:
        contents = with_changes(cluster, replay.revisions.select_related("entry"), base=replay.base)
        unheld = without_holds_on_changes(replay.base, contents, replay.namespaces)
        draft = compile_contents(unheld.contents, replay.base + 1)
    return Setting(
        compiled_release(replay.base),
        draft,
        Traffic(cluster, replay.since, replay.namespaces),
        connection,
        masks,
        replay.live,
        replay.held,
    )


def _text(value: Json) -> str:
    return json_bytes(value).decode()
