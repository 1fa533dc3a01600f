"""Calls whose replies a test file spells out."""

from dataclasses import dataclass

from admission.base.errors import LookupFailed
from admission.base.limits import Deadline
from admission.cluster.queries import AnswerSource, ApiCall, HttpCall, Query
from admission.policies.suites import Replies
from admission.values import Json, JsonObject


@dataclass(frozen=True, slots=True)
class GivenReplies:
    replies: Replies
    behind: AnswerSource

    def answer(self, query: Query, deadline: Deadline) -> Json:
        match query:
            case HttpCall(url, method) if reply := self._reply(method, url):
                return reply
            case ApiCall(path, method) if reply := self._reply(method, path):
                if reply["status"] >= 300 and reply["status"] != 404:
                    raise LookupFailed(f"the apiserver answered with the status {reply['status']}")
                return None if reply["status"] == 404 else reply["body"]
        return self.behind.answer(query, deadline)

    def _reply(self, method: str, address: str) -> JsonObject | None:
        return self.replies.get((method, address)) or self.replies.get(("", address))
