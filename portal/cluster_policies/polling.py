"""One run of the job: look at the cluster and, once it has come to rest, bring the store in line."""

import logging
import time
from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from admission.base.errors import Invalid, LookupFailed
from admission.cluster.api import Api
from admission.registration.options import Options
from admission.registration.policy_kinds import POLICY_KINDS
from portal.cluster_policies.changes import SOURCE, applied_entries
from portal.cluster_policies.models import Applied, Preflight, Progress, Watch
from portal.cluster_policies.reading import Snapshot, create_definitions, definition_uid, read_cluster
from portal.cluster_policies.statuses import write_statuses
from portal.cluster_policies.syncing import SETTINGS_KIND, Sync
from portal.cluster_policies.timing import digest, occasion, store_state, working_watch
from portal.clusters.context import ClusterContext
from portal.clusters.models import Cluster
from portal.people.access import Access
from portal.people.changes import record
from portal.people.models import Role
from portal.store.installation import writing

LONGEST_WAIT = timedelta(seconds=20)
"""For a cluster that never comes to rest, so that one restless tenant cannot hold up everyone."""
RETRY_SECONDS = 60
"""For what was refused, since a permission that it lacked may have been granted."""

log = logging.getLogger(__name__)


def follow(context: ClusterContext) -> Progress:
    progress = Progress.objects.get_or_create(cluster=context.cluster)[0]
    watch = working_watch(context.cluster)
    has_rested = watch is not None and watch.rests != progress.rests
    progress.rests = watch.rests if watch else progress.rests
    progress.looked_at, progress.occasion = timezone.now(), occasion(context.cluster)
    try:
        with Api(context.connection) as api:
            trouble = "; ".join(_run(context, api, progress, has_rested).errors[:3])
    except (LookupFailed, Invalid) as error:
        progress.refresh_from_db(fields=("handled", "definitions", "with_settings"))
        trouble = str(error)
    if trouble and trouble != progress.trouble:
        log.warning("The cluster's policies are not fully followed: %s", trouble)
    progress.trouble = trouble
    progress.save()
    return progress


def stop_following(cluster: Cluster) -> None:
    """What came from the cluster stays in force, and stays its source's."""
    with transaction.atomic():
        Applied.objects.filter(cluster=cluster).delete()
        Progress.objects.filter(cluster=cluster).delete()
        Preflight.objects.filter(cluster=cluster).delete()


def accept_removals(cluster: Cluster, *, by: Access) -> int:
    """Lets go of the policies that were held in force after they had gone from the cluster."""
    by.require(Role.ADMINISTRATOR, "accept the removal of policies")
    with writing():
        held = Applied.objects.filter(cluster=cluster, state=Applied.State.HELD)
        if names := [str(row) for row in held]:
            record(by, "accepted", "removal", SOURCE, after={"removed": names})
        return held.update(state=Applied.State.RELEASED, message=f"{by.name} has accepted its removal")


def _run(context: ClusterContext, api: Api, progress: Progress, has_rested: bool) -> Snapshot:
    cluster, options, started = context.cluster, context.options, time.monotonic()
    snapshot = read_cluster(api, options)
    progress.seconds = time.monotonic() - started
    if options.serves_policies:
        create_definitions(api, snapshot)
    if not _has_settled(snapshot, progress, working_watch(cluster), has_rested):
        return snapshot
    if progress.handled != _inputs(cluster, snapshot, options):
        bring_in_line(context, api, snapshot, progress)
    progress.unfinished = options.serves_policies and (
        not write_statuses(cluster, api, snapshot) or bool(snapshot.unserved)
    )
    return snapshot


def bring_in_line(context: ClusterContext, api: Api, snapshot: Snapshot, progress: Progress) -> None:
    """Publishes what the snapshot holds. Raises Invalid or LookupFailed."""
    kinds = {(place.group, place.kind) for place in snapshot.documents}
    kinds.update(applied_entries(context.cluster).values_list("group", "kind"))
    # After the lists: a CRD's objects go before it does, but not before it is marked as going.
    known = {SETTINGS_KIND, *(POLICY_KINDS[key] for key in kinds if key in POLICY_KINDS)}
    uids = {kind.name: definition_uid(api, kind) for kind in known - snapshot.unknown}
    with writing():
        Sync(context, snapshot, progress).run(uids)
        progress.handled = _inputs(context.cluster, snapshot, context.options)
        progress.save()


def _has_settled(snapshot: Snapshot, progress: Progress, watch: Watch | None, has_rested: bool) -> bool:
    """So that changes that arrive together make one release.

    `has_rested` is the watch's word from before the look. Without it, two looks in a row must agree.
    """
    is_busy = bool(watch and watch.busy_since)
    if watch and has_rested and not is_busy and watch.rests == progress.rests:
        is_changing = False
    else:
        is_changing = snapshot.digest != progress.seen or (is_busy and bool(progress.changing_since))
    now = timezone.now()
    progress.seen, since = snapshot.digest, progress.changing_since or now
    progress.changing_since = since if is_changing and now - since < LONGEST_WAIT else None
    return progress.changing_since is None


def _inputs(cluster: Cluster, snapshot: Snapshot, options: Options) -> str:
    retries = Applied.objects.filter(cluster=cluster, state=Applied.State.INVALID).exists()
    minute = retries and time.time() // RETRY_SECONDS
    return digest(snapshot.digest, options.exception_namespaces, store_state(cluster), minute)
