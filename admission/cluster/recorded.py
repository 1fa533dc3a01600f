"""A decision's facts in their stored form, and a cluster that answers from them."""

import hashlib
from dataclasses import replace

from admission.base.errors import LookupFailed
from admission.base.limits import Deadline
from admission.cluster.door import Facts
from admission.cluster.queries import HttpCall, Query
from admission.values import Json, JsonObject


class NotRecorded(LookupFailed):
    """The decision did not ask this, or the answer was redacted."""


def recorded_key(query: Query) -> str:
    """The query's key. Headers hold credentials, so only a digest of each value is kept to match on."""
    if type(query) is HttpCall and query.headers:
        digests = ((name, hashlib.sha256(value.encode(errors="replace"))) for name, value in query.headers)
        query = replace(query, headers=tuple((name, digest.hexdigest()) for name, digest in digests))
    return query.key


def record_facts(facts: Facts) -> JsonObject:
    """By query key: {"value": ...}, {"error": text} or, for a Secret, {"redacted": true}."""
    return {recorded_key(query): _record(query, answer) for query, answer in facts.answers.items()}


def _record(query: Query, answer: Json) -> JsonObject:
    if isinstance(answer, LookupFailed):
        return {"error": str(answer)}
    return {"redacted": True} if query.reads_secret else {"value": query.recorded(answer)}


class RecordedCluster:
    def __init__(self, recorded: JsonObject) -> None:
        self._recorded = recorded

    def answer(self, query: Query, deadline: Deadline) -> Json:
        fact = self._recorded.get(recorded_key(query), {})
        if "error" in fact:
            raise LookupFailed(fact["error"])
        if "value" not in fact:
            raise NotRecorded("this fact was not recorded with the decision")
        return fact["value"]
