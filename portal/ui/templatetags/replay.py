"""`{% load replay %}{% replay_result replay %}` shows a replay's progress, error or result."""

from typing import Any

from django import template

from admission.replay import text
from portal.replay.models import Replay

register = template.Library()


@register.inclusion_tag("replay/result.html")
def replay_result(replay: Replay) -> dict[str, Any]:
    result = replay.result
    return {
        "replay": replay,
        "summaries": result and text.summaries(result),
        "blind_spots": result and text.blind_spots(result),
    }
