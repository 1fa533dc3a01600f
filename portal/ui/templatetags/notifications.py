"""`{% load notifications %}{% notifications %}` shows what the user has not dismissed yet."""

from typing import Any

from django import template
from django.urls import reverse

register = template.Library()

MOST_SHOWN = 3


@register.inclusion_tag("people/notifications.html", takes_context=True)
def notifications(context: template.RequestContext) -> dict[str, Any]:
    user = context.request.user
    waiting = list(user.notifications.all()) if user.is_authenticated else []
    return {
        "rows": [
            (one, reverse(f"admin:{one.about.replace('.', '_')}_change", args=[one.number]))
            for one in waiting[:MOST_SHOWN]
        ],
        "more": len(waiting[MOST_SHOWN:]),
    }
