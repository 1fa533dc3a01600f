"""Reading releases. Release 0 is the empty one that a new installation starts with."""

from typing import Any

from django.db.models import Exists, OuterRef, QuerySet

from admission.engine import release as compiled
from admission.releases.linking import compile_release
from admission.values import JsonObject
from portal.clusters.models import Cluster
from portal.store.contents import Contents
from portal.store.lowered_modes import SHADOW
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


def live_number(cluster: Cluster | None = None) -> int:
    return Release.objects.values_list("number", flat=True).first() or 0


def is_shadow(number: int) -> bool:
    return SHADOW in (Release.objects.filter(number=number).values_list("lowered", flat=True).first() or {})


def release_contents(number: int) -> Contents:
    items = ReleaseItem.objects.filter(release_id=number).select_related("revision__entry")
    return Contents(
        {item.revision.entry.identity: item.revision for item in items},
        frozenset(item.revision.entry.identity for item in items if item.chained),
        Release.objects.filter(number=number).values_list("lowered", flat=True).first() or {},
    )


def release_documents(number: int) -> list[JsonObject]:
    return [document.body for document in release_contents(number).documents()]


def compiled_release(number: int) -> compiled.Release:
    return compile_contents(release_contents(number), number)


def live_release(cluster: Cluster | None = None) -> compiled.Release:
    # After a restore from a backup, a number can come to stand for other contents.
    key = Release.objects.values_list("number", "created_at").first() or (0, None)
    if (release := _live.get(key)) is None:
        release = compiled_release(key[0])
        _live.clear()
        _live[key] = release
    return release


def with_live_state(entries: QuerySet[Any]) -> QuerySet[Any]:
    """Adds `is_live`, if the live release has any revision of it, and `is_published`, if it has the draft."""
    live = ReleaseItem.objects.filter(release_id=live_number(), revision__entry=OuterRef("pk"))
    same = live.filter(revision__text=OuterRef("draft__text"), revision__settings=OuterRef("draft__settings"))
    annotated: QuerySet[Any] = entries.annotate(is_live=Exists(live), is_published=Exists(same))
    return annotated
