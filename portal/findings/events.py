"""Violations as Kubernetes Events. They wait in a short queue, and leave it at a fixed rate."""

import re
from collections import Counter
from collections.abc import Iterable
from datetime import timedelta
from typing import NamedTuple
from uuid import UUID

import orjson
from django.utils import timezone

from admission.cluster.api import Api, ApiError, is_segment, path_of
from admission.cluster.connection import Connection
from admission.limits import Deadline
from admission.registration.names import COMPONENT
from admission.rule import Status
from admission.spool.record import json_bytes
from admission.values import JsonObject
from portal.findings.models import Notice
from portal.findings.sightings import Reference, Verdict, digest

REPEAT_AFTER = timedelta(hours=1)
MAX_WAITING = 1000
MAX_WAITING_IN_A_NAMESPACE = 100
SENT_AT_ONCE = 20
CALL_SECONDS = 3

_MESSAGE_BYTES = 1024
_NOT_FOR_THIS_EVENT = (400, 404, 409, 422)


class News(NamedTuple):
    about: Reference
    title: str
    verdict: Verdict
    decision: UUID | None
    denied: bool = False


def announce(news: Iterable[News]) -> None:
    """Drops what was said within the hour, and what does not fit in the queue."""
    fresh = {digest(*one.about[:6], one.title, one.verdict.status, str(one.denied)): one for one in news}
    if not fresh or not Connection.from_environment().has_cluster:
        return
    Notice.objects.filter(created_at__lt=timezone.now() - REPEAT_AFTER).delete()
    said = set(Notice.objects.filter(key__in=fresh).values_list("key", flat=True))
    waiting = Counter(Notice.objects.filter(sent_at=None).values_list("namespace", flat=True))
    room, notices = MAX_WAITING - waiting.total(), list[Notice]()
    for key, one in fresh.items():
        # The apiserver wants Events about cluster-wide objects in `default`.
        namespace = one.about.namespace or "default"
        if key not in said and len(notices) < room and waiting[namespace] < MAX_WAITING_IN_A_NAMESPACE:
            waiting[namespace] += 1
            notices.append(Notice(key=key, namespace=namespace, event=json_bytes(_event(one, key)).decode()))
    Notice.objects.bulk_create((n for n in notices if is_segment(n.namespace)), ignore_conflicts=True)


def due(per_minute: int) -> list[Notice]:
    recent = Notice.objects.filter(sent_at__gt=timezone.now() - timedelta(minutes=1)).count()
    allowance = max(0, min(SENT_AT_ONCE, per_minute - recent))
    return list(Notice.objects.filter(sent_at=None).order_by("id")[:allowance])


def send(api: Api, notices: Iterable[Notice]) -> None:
    """Raises LookupFailed. An Event's name is fixed when it is queued, so sending it twice makes one."""
    refusal = None
    for notice in notices:
        path = path_of("v1", "events", notice.namespace)
        try:
            api.call("POST", path, Deadline(CALL_SECONDS), orjson.loads(notice.event))
        except ApiError as error:
            # One namespace's refusal, as by a quota, must not hold up the others.
            refusal = refusal if error.status in _NOT_FOR_THIS_EVENT else error
        Notice.objects.filter(pk=notice.pk).update(sent_at=timezone.now())
    if refusal:
        raise refusal


def _event(news: News, key: str) -> JsonObject:
    now = timezone.now()
    stamp = now.strftime("%Y-%m-%dT%H:%M:%SZ")
    stem = re.sub(r"[^a-z0-9]+", "-", news.about.name.lower())[:63].strip("-") or COMPONENT
    ending = f" (decision {news.decision.hex})" if news.decision else ""
    text = f"{'Denied: ' if news.denied else ''}[{news.title}] {news.verdict.message}"
    return {
        "apiVersion": "v1",
        "kind": "Event",
        "metadata": {"name": f"{stem}.{key[:12]}{int(now.timestamp()):x}"},
        "involvedObject": news.about.to_json(),
        "type": "Warning",
        "reason": "PolicyError" if news.verdict.status == Status.ERROR else "PolicyViolation",
        "message": text.encode()[: _MESSAGE_BYTES - len(ending)].decode(errors="ignore") + ending,
        "source": {"component": COMPONENT},
        "reportingComponent": COMPONENT,
        "firstTimestamp": stamp,
        "lastTimestamp": stamp,
        "count": 1,
    }
