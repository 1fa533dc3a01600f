"""A replay on a page: `{% replay_answer replay %}` leads, and `{% replay_details replay %}` follows."""

from datetime import timedelta
from typing import Any

from django import template
from django.utils import timezone

from admission.replay import text
from portal.replay.impact import MOST_COUNTED, calls_since
from portal.replay.models import Replay

register = template.Library()

PATIENCE = timedelta(seconds=20)


@register.inclusion_tag("replay/answer.html")
def replay_answer(replay: Replay) -> dict[str, Any]:
    if not (result := replay.result):
        is_untouched = replay.job is not None and not replay.job.attempts
        return {"replay": replay, "is_stuck": is_untouched and replay.created_at < timezone.now() - PATIENCE}
    parts = ((result, "recorded request"), (result["existing"], "existing object"))
    missed = calls_since(replay.cluster, replay)
    return {
        "replay": replay,
        "answers": [(text.answer(part, noun), text.other_effects(part)) for part, noun in parts if part],
        "holds": text.holds(result),
        "blind_spots": text.blind_spots(result),
        "missed": missed,
        "missed_more": missed == MOST_COUNTED,
    }


@register.inclusion_tag("replay/details.html")
def replay_details(replay: Replay) -> dict[str, Any]:
    summaries = text.summaries(replay.result) if replay.result else []
    return {"summaries": [(headline, sections) for headline, sections in summaries if sections]}
