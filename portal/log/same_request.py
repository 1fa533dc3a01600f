"""Find the other call of a decision's request.

The apiserver gives the mutating and the validating call different uids, and a generated name only to the
second. So they are matched by what they share, then by how alike their objects are, then by time.
"""

from contextlib import suppress
from datetime import timedelta

import jsonpatch
from django.db.models import Q, QuerySet

from admission.kube.review import Phase
from admission.spool.record import Record
from admission.values import Json, dig
from portal.log.ids import first_id_at
from portal.log.models import Decision
from portal.log.records import load_records

LONGEST = timedelta(seconds=30)
"""Between the two calls. No webhook may take longer."""
NEIGHBOURS = 20
"""On each side. A controller makes many objects of one generated name at once."""

_SHARED = ("cluster_id", "namespace", "user", "operation", "group", "resource", "subresource", "dry_run")

Call = tuple[Decision, Record]


def other_call(decision: Decision, decisions: QuerySet[Decision]) -> Call | None:
    """Among these `decisions`. Each validating call in turn takes the best mutating call that is left."""
    if not decision.kind:
        return None
    waiting: list[Call] = []
    for call in load_records(_neighbours(decision, decisions)):
        if call[0].phase == Phase.MUTATE:
            waiting += [call] if call[0].allowed else []
        elif first := _best(call, waiting):
            if decision in (first[0], call[0]):
                return call if first[0] == decision else first
            waiting.remove(first)
    return None


def _neighbours(decision: Decision, decisions: QuerySet[Decision]) -> list[Decision]:
    """In the order of time, with the decision itself."""
    same_name = Q(generate_name=decision.generate_name)
    if not decision.generate_name or decision.operation != "CREATE":
        same_name &= Q(name=decision.name)
    alike = decisions.filter(same_name, **{column: getattr(decision, column) for column in _SHARED})
    start, end = first_id_at(decision.time - LONGEST), first_id_at(decision.time + LONGEST)
    before = alike.filter(id__gte=start, id__lt=decision.id).order_by("-id")[:NEIGHBOURS]
    after = alike.filter(id__gt=decision.id, id__lt=end).order_by("id")[:NEIGHBOURS]
    return sorted((*before, decision, *after), key=lambda one: (one.time, one.phase != Phase.MUTATE))


def _best(second: Call, waiting: list[Call]) -> Call | None:
    decision, record = second
    newest_first = [call for call in reversed(waiting) if call[0].name in ("", decision.name)]
    if len(newest_first) < 2:
        return next(iter(newest_first), None)
    met = dig(record["request"], "object")
    return min(newest_first, key=lambda call: len(jsonpatch.make_patch(_patched(call[1]), met).patch))


def _patched(record: Record) -> Json:
    sent = dig(record["request"], "object")
    with suppress(jsonpatch.JsonPatchException, jsonpatch.JsonPointerException, TypeError):  # a masked one
        return jsonpatch.apply_patch(sent, record["patch"])
    return sent
