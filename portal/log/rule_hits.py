"""What each rule of a step did in a decision, as the text in `Mention.hits`: a line for each."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache, reduce
from operator import or_

from django.db import transaction
from django.db.models import Q, QuerySet, Value
from django.db.models.functions import StrIndex
from django.db.models.lookups import GreaterThan

from admission.rule import Mode, Status
from admission.spool.record import Record, RuleHit
from portal.clusters.models import Cluster
from portal.log.models import Mention, Usage
from portal.log.records import load_records

MODES = (Mode.AUDIT, Mode.WARN, Mode.ENFORCE)
OUTCOMES = ("fail", "error", "patch", "warning", "effect", "lifted")
"""The values of `RuleHit.what`."""
READ_AT_ONCE = 200


def by_step(hits: Iterable[RuleHit]) -> dict[str, str]:
    lines: dict[str, set[str]] = defaultdict(set)
    for hit in hits:
        lines[hit.step].add(_line(hit.mode, hit.what, hit.rule))
    return {step: "".join(sorted(found)) for step, found in lines.items()}


def joined(*texts: str) -> str:
    return "".join(sorted({f"\n{line}" for text in texts for line in text.split("\n")[1:]}))


def modes_and_outcomes(text: str) -> set[tuple[str, ...]]:
    return {tuple(line.split(" ", 2)[:2]) for line in text.split("\n")[1:]}


def having(rule: str | None, mode: str | None, outcome: str | None) -> Q:
    """A condition on mentions. None is any."""
    lines = (
        _line(one_mode, one_outcome, rule)
        for one_mode in ((mode,) if mode else MODES)
        for one_outcome in ((outcome,) if outcome else OUTCOMES)
    )
    # SQLite's LIKE would ignore the case.
    return reduce(or_, (Q(GreaterThan(StrIndex("hits", Value(line)), 0)) for line in lines))


@lru_cache(maxsize=4096)
def _line(mode: str, outcome: str, rule: str | None) -> str:
    """In quotes, no name can be taken for the beginning of another, or for a new line."""
    return f"\n{mode} {outcome} {'' if rule is None else json.dumps(rule)}"


def unread(cluster: Cluster) -> QuerySet[Mention]:
    """Those that an earlier version stored."""
    return Mention.objects.filter(cluster=cluster, hits=None)


@transaction.atomic
def read_some(cluster: Cluster) -> int:
    """Fills in the newest of `unread` from their records. Gives the number of decisions."""
    Usage.locked(cluster)
    ids = set(unread(cluster).order_by("-decision_id").values_list("decision", flat=True)[:READ_AT_ONCE])
    alike = defaultdict(list)
    for decision, record in load_records(cluster.decisions.filter(id__in=ids)):
        for step, text in by_step(_recorded(record)).items():
            alike[step, text].append(decision.id)
    for (step, text), decisions in alike.items():
        Mention.objects.filter(decision__in=decisions, step=step).update(hits=text)
    unread(cluster).filter(decision__in=ids).update(hits="")
    return len(ids)


def _recorded(record: Record) -> Iterator[RuleHit]:
    """A record does not say which rule asked for an effect."""
    for result in record["results"]:
        outcomes = {
            result["status"]: result["status"] in (Status.FAIL, Status.ERROR),
            "patch": result.get("patch"),
            "warning": result.get("warnings"),
        }
        gravest = [outcome for outcome, holds in outcomes.items() if holds][:1]
        for outcome in (*gravest, *(["lifted"] if result.get("lifted_by") else [])):
            yield RuleHit(result["step"], "", result["rule"], result["mode"], outcome, "")
