"""The path at which a route is called."""

import re
from uuid import UUID

from django.contrib.contenttypes.models import ContentType
from django.urls import reverse

FIXED_PATHS = {
    "admin:app_list": "/admin/store/",
    "admin/(?P<url>.*)$": "/admin/nowhere/",
    "api:nowhere": "/api/v1/nowhere/",
}


def path_of(name, row):
    ids = [row.pk.hex if isinstance(row.pk, UUID) else row.pk] if row else []
    if name.startswith("api:clusters-") and row:
        ids = [row.name]
    if name == "admin:view_on_site":
        ids.insert(0, ContentType.objects.get_for_model(row).pk)
    if name in FIXED_PATHS:
        return FIXED_PATHS[name]
    if re.fullmatch(r"\w+:[-\w]+", name):
        return reverse(name, args=ids)
    return "/" + re.sub("<.*>", "{}", name).format(*ids)
