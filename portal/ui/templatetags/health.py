"""What every page says while requests may be going unchecked."""

from typing import Any

from django import template
from django.http import HttpRequest

from portal.clusters.models import only_cluster
from portal.overview.coverage import doubts
from portal.people.access import access_of

register = template.Library()


@register.inclusion_tag("overview/banner.html")
def unchecked_banner(request: HttpRequest) -> dict[str, Any]:
    """The causes tell of the whole cluster, so a person who is limited to namespaces gets only the fact."""
    access = access_of(request.user)
    found = doubts(only_cluster()) if access.can_view else []
    return {"in_doubt": bool(found), "causes": [] if access.limited else found}
