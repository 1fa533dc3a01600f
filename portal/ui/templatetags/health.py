"""What every page says while requests may be going unchecked."""

from typing import Any

from django import template
from django.http import HttpRequest

from portal.overview.coverage import doubts
from portal.people.access import access_of
from portal.people.clusters import choose_clusters

register = template.Library()

MOST_NAMED = 3


@register.inclusion_tag("overview/banner.html")
def unchecked_banner(request: HttpRequest) -> dict[str, Any]:
    """For all of a person's clusters, whichever the page is about.

    The causes tell of a whole cluster, so a person who is limited to namespaces gets only the fact.
    """
    access = access_of(request.user)
    clusters = choose_clusters(access) if access.can_view else []
    found = list(doubts(clusters).items())
    return {
        "named": [(one, [] if access.limited_to_namespaces else why) for one, why in found[:MOST_NAMED]],
        "more": len(found[MOST_NAMED:]),
        "has_several": len(clusters) > 1,
    }
