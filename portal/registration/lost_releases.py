"""Notice that the database lacks the release in force: it is empty, an older backup, or another's.

The copies then stay as they are, and nothing is published, until an administrator has imported or
discarded that release (`recovery`). Always read a copy before asking the database about it: the other
way round, a release that is published in between would pass for lost.
"""

import logging
import re
from contextlib import suppress
from datetime import datetime, timedelta

from django.conf import settings
from django.db import transaction
from django.db.models import Max, QuerySet
from django.utils import timezone

from admission.base.data_folder import DataDir
from admission.base.errors import Invalid, PolicyError
from admission.cluster.api import Api
from admission.releases.disk_copy import BadCopy, Copy, Provenance, copy_in
from portal.clusters.context import ClusterContext
from portal.clusters.models import FIRST_ID, Cluster
from portal.deployment import standby
from portal.log.gaps import close_lapses, keep_open
from portal.log.models import Gap
from portal.registration.models import LostRelease, Replica
from portal.store.installation import current_installation
from portal.store.models import Installation, Release
from portal.store.releases import release_documents

ROUNDING = timedelta(milliseconds=1)
"""Django's `dumpdata` keeps no more of a time."""
WAY_OUT = "import or discard it, in the portal or with `gatehouse lost-release`"

log = logging.getLogger(__name__)


def pending(cluster: Cluster) -> QuerySet[LostRelease]:
    """Newest first."""
    return LostRelease.objects.filter(cluster=cluster, outcome="")


def alarm_text(cluster: Cluster) -> str:
    if (newest := pending(cluster).first()) is None:
        return ""
    kept = "It stays in force, from its copy." if newest.copy else "No copy of it has been found yet."
    return (
        f"The database lacks release {newest.number}: it is empty, older or another installation's. {kept} "
        "Nothing can be published until an administrator has imported or discarded that release."
    )


def require_none_lost(cluster: Cluster) -> None:
    notice_folder(cluster, settings.DATA)  # a command may be the first to meet the new database
    if newest := pending(cluster).first():
        cause = f"the database lacks release {newest.number}, which is in force, and this would replace it"
        raise Invalid([PolicyError(cause, fix=f"an administrator must first {WAY_OUT}")])


def notice_folder(cluster: Cluster, data: DataDir) -> None:
    """A data folder is the first cluster's. An agent says itself which release it holds."""
    if cluster.pk == FIRST_ID and (copy := copy_in(data)):
        notice(cluster, copy, str(data.root))


def notice_standby(context: ClusterContext, api: Api) -> None:
    with suppress(BadCopy):  # as after a worker died between two of the Secrets
        if content := standby.fetch(api, context.deployment):
            notice(context.cluster, Copy.of(content), "the standby Secrets")


def notice_mark(cluster: Cluster, mark: str, place: str = "the registration") -> None:
    """For the mark that the registration carries, or that an agent gives."""
    if found := re.fullmatch(r"([0-9]{1,9})@(.{1,40})", mark):
        with suppress(ValueError):  # somebody else has written it
            origin = Provenance.model_validate({"published_at": found[2]})
            notice(cluster, Copy(int(found[1]), [], origin, b""), place)


def notice(cluster: Cluster, copy: Copy, place: str) -> bool:
    """Whether this is a lost release that waits for an administrator."""
    if _is_stored(copy) or _is_outdated(cluster, copy):
        return False
    with transaction.atomic():
        fields = {"number": copy.number, "published_at": copy.origin.published_at, "found_in": place}
        row, is_new = LostRelease.objects.select_for_update().get_or_create(
            fields, cluster=cluster, mark=copy.mark
        )
        if is_new:
            keep_open(
                Gap.DATABASE_LOST,
                _last_stored(cluster, copy),
                row.found_at,
                f"It lacked release {copy.number}.",
                cluster=cluster,
            )
        if copy.content and not row.copy and not row.outcome:
            LostRelease.objects.filter(pk=row.pk).update(copy=copy.content, found_in=place)
            close_lapses(
                [Gap.DATABASE_LOST], timezone.now(), cluster=cluster
            )  # with no copy it would go unenforced too
            _take_over_id(copy.origin)
    if is_new:
        log.error("The database lacks release %d, which was found in %s; %s", copy.number, place, WAY_OUT)
    return not row.outcome


def _is_stored(copy: Copy) -> bool:
    if copy.number == 0:
        return True
    if (release := Release.objects.filter(number=copy.number).first()) is None:
        return False
    if copy.origin.published_at:
        return abs(release.created_at - copy.origin.published_at) <= ROUNDING
    return copy.documents == release_documents(copy.number)


def _is_outdated(cluster: Cluster, copy: Copy) -> bool:
    """A replica that was away for long may bring back what came before a release that has been dealt with."""
    if not copy.origin.published_at:
        return False
    later = LostRelease.objects.filter(
        cluster=cluster, number__gte=copy.number, published_at__gte=copy.origin.published_at
    )
    return later.exclude(outcome="").exists()


def _last_stored(cluster: Cluster, copy: Copy) -> datetime:
    """About when the database's memory ends."""
    heard: datetime | None = Replica.objects.filter(cluster=cluster).aggregate(last=Max("seen_at"))["last"]
    return min(filter(None, (heard, copy.origin.published_at, timezone.now())))


def _take_over_id(origin: Provenance) -> None:
    """A new database has made up an id, and the hooks and holds in the cluster go by the old one."""
    if origin.installation and not Release.objects.exists():
        Installation.objects.filter(pk=current_installation().pk).update(key=origin.installation)
