"""Steps leave audit only once they pass the checks of publishing, at the end of shadow mode or later."""

import logging
from dataclasses import replace

from admission.cluster.connection import Connection
from admission.engine.reply import one_line
from portal.cluster_policies.models import Unready
from portal.people.access import Access
from portal.store.contents import Contents
from portal.store.enforcement_checks import Fault, faults_of
from portal.store.installation import writing
from portal.store.lowered_modes import SHADOW, by_administrators, held_back, holding_back
from portal.store.models import Release
from portal.store.publishing import make_release
from portal.store.releases import live_number, release_contents

WORKER = Access("the checks of publishing")

log = logging.getLogger(__name__)


def is_due() -> bool:
    lowered = Release.objects.values_list("lowered", flat=True).first() or {}
    return SHADOW in lowered or bool(held_back(lowered)) or Unready.objects.exists()


def recheck(connection: Connection) -> None:
    """Lets go of the held steps that pass. In shadow mode it only notes what would be held."""
    number = live_number()
    live = release_contents(number)
    freed, faults = as_far_as_ready(live, connection)  # before the lock, as the cluster may be slow
    with writing():
        if live_number() != number:
            return
        note_faults(faults)
        if SHADOW not in live.lowered and freed.lowered != live.lowered:
            passed = ", ".join(key for key in held_back(live.lowered) if key not in held_back(freed.lowered))
            make_release(freed, WORKER, Release.Route.RESUMED, note=f"No longer held in audit: {passed}.")


def as_far_as_ready(live: Contents, connection: Connection) -> tuple[Contents, list[Fault]]:
    """The contents out of shadow mode, with only those steps held back that have a fault."""
    lowered = by_administrators(live.lowered)
    faults = faults_of(replace(live, lowered=lowered), connection)
    return replace(live, lowered=lowered | holding_back(key for f in faults for key in f.keys)), faults


def note_faults(faults: list[Fault]) -> None:
    rows = [(f.document.full if f.document else "", one_line(text)) for f in faults for text in f.messages]
    if rows == list(Unready.objects.values_list("document", "message")):
        return
    for _, message in rows:
        log.warning("A step fails the checks of publishing, so it stays in audit: %s", message)
    Unready.objects.all().delete()
    Unready.objects.bulk_create(Unready(document=document, message=message) for document, message in rows)
