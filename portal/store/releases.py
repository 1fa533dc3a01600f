"""Reading releases. Release 0 is the empty one that a new installation starts with."""

from dataclasses import replace
from datetime import datetime
from typing import Any

from django.db.models import Exists, OuterRef, QuerySet

from admission.engine import release as compiled
from admission.releases.linking import compile_release
from admission.values import JsonObject
from portal.base.raw_queries import select_again, selected_time
from portal.clusters.holds import Holds
from portal.clusters.models import Cluster, unmarked_copies
from portal.store.contents import Contents
from portal.store.models import Release, ReleaseItem


class _Compiler:
    """Keeps the last result, so that only the documents that differ from it are compiled."""

    def __init__(self) -> None:
        self._last: compiled.Release | None = None

    def __call__(self, contents: Contents, number: int = 0) -> compiled.Release:
        self._last = release = compile_release(contents.documents(), number, previous=self._last)
        return release


compile_contents = _Compiler()
_live: dict[tuple[int, object], compiled.Release] = {}


def live_number(cluster: Cluster) -> int:
    return _as_stored(cluster).live_number


def live_stamp(cluster: Cluster) -> tuple[int, datetime | None]:
    """The number with its date: after a restore from a backup, a number can stand for other contents."""
    live = select_again(_live_query, cluster.pk)
    return (live[0][0], selected_time(live[0][1])) if live else (0, None)


def _live_query(cluster_id: int) -> QuerySet[Any, Any]:
    live = Release.objects.filter(number__in=Cluster.objects.filter(pk=cluster_id).values("live_number"))
    return live.values_list("number", "created_at")


def current_holds(cluster: Cluster) -> Holds:
    return _as_stored(cluster).holds


def in_shadow(cluster: Cluster) -> bool:
    return _as_stored(cluster).shadow


def pinned_by(cluster: Cluster) -> str:
    return _as_stored(cluster).pinned_by


def live_contents(cluster: Cluster) -> Contents:
    stored = _as_stored(cluster)
    return replace(release_contents(stored.live_number), holds=stored.holds)


def newest_number() -> int:
    """For numbering, and for drafts, which all clusters share. It does not say what a cluster enforces."""
    return Release.objects.values_list("number", flat=True).first() or 0


def release_holds(number: int) -> Holds:
    release = Release.objects.filter(number=number).first()
    return release.holds if release else Holds()


def release_contents(number: int) -> Contents:
    items = ReleaseItem.objects.filter(release_id=number).select_related("revision__entry")
    return Contents(
        {item.revision.entry.identity: item.revision for item in items},
        frozenset(item.revision.entry.identity for item in items if item.chained),
        release_holds(number),
    )


def release_documents(number: int) -> list[JsonObject]:
    return [document.body for document in release_contents(number).documents()]


def compiled_release(number: int) -> compiled.Release:
    release = compile_contents(release_contents(number), number)
    release.unmarked_copies = unmarked_copies()
    return release


def live_release(cluster: Cluster) -> compiled.Release:
    stamp = live_stamp(cluster)
    if (release := _live.get(stamp)) is None:
        release = compiled_release(stamp[0])
        _live.clear()
        _live[stamp] = release
    return release


def with_live_state(cluster: Cluster, entries: QuerySet[Any]) -> QuerySet[Any]:
    """Adds `is_live`, if the live release has any revision of it, and `is_published`, if it has the draft."""
    live = ReleaseItem.objects.filter(release_id=live_number(cluster), revision__entry=OuterRef("pk"))
    same = live.filter(revision__text=OuterRef("draft__text"), revision__settings=OuterRef("draft__settings"))
    annotated: QuerySet[Any] = entries.annotate(is_live=Exists(live), is_published=Exists(same))
    return annotated


def _as_stored(cluster: Cluster) -> Cluster:
    return Cluster.objects.get(pk=cluster.pk)
