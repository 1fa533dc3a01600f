"""Shadow mode is a cap on every step, kept in the release, so that replicas, scans and reports agree."""

from dataclasses import replace

from admission.rule import Mode
from admission.values import without
from portal.findings.models import Notice
from portal.people.access import Access
from portal.store.installation import writing
from portal.store.lowering import SHADOW
from portal.store.models import Release
from portal.store.publishing import make_release
from portal.store.releases import is_shadow, live_number, release_contents


def in_shadow() -> bool:
    return is_shadow(live_number())


def set_shadow(wanted: bool) -> None:
    """Needs no approval, and works under a pin: whoever starts the server has the database."""
    if in_shadow() == wanted:
        return
    with writing():
        if in_shadow() == wanted:
            return
        live, by = release_contents(live_number()), Access("the server's flags")
        if wanted:
            lowered = {**live.lowered, SHADOW: Mode.AUDIT.value}
            make_release(replace(live, lowered=lowered), by, Release.Route.HOLD, note="Shadow mode began.")
        else:
            lowered = without(dict(live.lowered), SHADOW)
            make_release(replace(live, lowered=lowered), by, Release.Route.RESUMED, note="Shadow mode ended.")
            Notice.objects.filter(sent_at=None).delete()  # Kyverno has sent its own Events for that time
