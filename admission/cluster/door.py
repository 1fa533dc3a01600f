"""What a rule holds to reach outside the request. Each answer is asked for once, and recorded."""

import hashlib
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from datetime import datetime
from typing import Final

from admission.base.errors import EvaluationError, LookupFailed
from admission.base.limits import Deadline, reply_size
from admission.cluster.queries import (
    AnswerSource,
    ApiCall,
    Get,
    HttpCall,
    Now,
    Query,
    Seed,
    ServiceQuery,
    Write,
)
from admission.cluster.surveys import Survey
from admission.values import Json, JsonObject


@dataclass(slots=True)
class Facts:
    """Everything that one decision learnt. A failed lookup is kept as its LookupFailed."""

    answers: dict[Query, Json] = field(default_factory=dict)
    asked: list[Query] = field(default_factory=list)
    """Every question in turn, repeats included, which tells what each rule has seen."""
    secret_reads: int = 0
    draws: int = 0
    writes: list[Write] = field(default_factory=list)
    """Those that steps asked for, whether or not they were made."""
    started: dict[Query, Future[Json]] = field(default_factory=dict)
    surveyed: dict[Query, list[JsonObject]] | None = None
    """The whole lists. `answers` has the part of each that is recorded."""


class Door:
    """It never changes. A rule with other limits or another mode gets another door to the same facts."""

    __slots__ = ("_cluster", "_namespace", "deadline", "enforcing", "facts", "may_write")

    def __init__(
        self,
        cluster: AnswerSource,
        deadline: Deadline | None = None,
        facts: Facts | None = None,
        namespace: str = "",
        enforcing: bool = True,
        may_write: bool = False,
    ) -> None:
        self._cluster = cluster
        self._namespace = namespace
        self.deadline: Final = deadline or Deadline()
        self.facts: Final = facts or Facts()
        self.enforcing: Final = enforcing
        """False for a rule in `audit` or `warn`, whose step has changed nothing in an earlier phase."""
        self.may_write: Final = may_write
        """Whether `write` stores anything."""

    def acting(self, *, enforcing: bool, may_write: bool = False) -> "Door":
        """The same door for a rule that acts in this way."""
        if enforcing is self.enforcing and may_write is self.may_write:
            return self
        return Door(self._cluster, self.deadline, self.facts, self._namespace, enforcing, may_write)

    def narrowed(self, namespace: str, seconds: float | None) -> "Door":
        """The door for one step: confined to its namespace if it has one, and with less time."""
        deadline = self.deadline if seconds is None else self.deadline.within(seconds)
        return Door(self._cluster, deadline, self.facts, namespace or self._namespace, self.enforcing)

    def under(self, deadline: Deadline) -> "Door":
        """The door for rules that spend a share of time and memory."""
        return Door(self._cluster, deadline, self.facts, self._namespace, self.enforcing)

    def ask(self, query: Query) -> Json:
        """The answer, which is shared and must not be changed. Raises LookupFailed."""
        if self._namespace and not query.stays_in(self._namespace):
            raise LookupFailed(f"a policy in the namespace {self._namespace!r} may not read outside it")
        self.facts.asked.append(query)
        if query.reads_secret:
            self.facts.secret_reads += 1
        answers = self.facts.answers
        # A failure is asked again: it may have come from another step's shorter time limit.
        if query not in answers or isinstance(answers[query], LookupFailed):
            if started := self.facts.started.pop(query, None):
                self.deadline.step_aside()
            else:
                self.deadline.check()
            try:
                answer = started.result() if started else self._cluster.answer(query, self.deadline)
            except LookupFailed as error:
                # The error's traceback would keep all the rule's values alive until the review ends.
                answers[query] = LookupFailed(*error.args)
                self.deadline.memory.left -= len(getattr(query, "body", ""))
                raise
            if _is_fetched(query):
                self.deadline.spend(reply_size(answer) + len(getattr(query, "body", "")))
            answers[query] = answer
        return answers[query]

    def survey(self, query: Survey) -> tuple[list[JsonObject], list[JsonObject]]:
        """All the objects, and the list to which the rule adds those that the record must keep."""
        answer, facts = self.ask(query), self.facts
        facts.surveyed = facts.surveyed or {}
        if query not in facts.surveyed:
            facts.surveyed[query], facts.answers[query] = answer, []
        return facts.surveyed[query], facts.answers[query]

    def start(self, query: Query) -> None:
        """Has another thread get the answer meanwhile. Nothing is learnt or recorded until `ask`."""
        facts = self.facts
        if query in facts.answers or query in facts.started:
            return
        if not self._namespace or query.stays_in(self._namespace):
            pool = ThreadPoolExecutor(1, "call")  # in a shared pool, a slow call would hold up the others
            facts.started[query] = pool.submit(self._cluster.answer, query, self.deadline)
            pool.shutdown(wait=False)

    def write(self, write: Write) -> JsonObject:
        """For what must be stored before the reply. Unless the step really acts, it is only noted."""
        self.facts.writes.append(write)
        if not self.may_write:
            return {"written": True, "object": None}
        self.facts.answers.pop(write, None)
        answer: JsonObject = self.ask(write)
        return answer

    def namespace(self, name: str) -> JsonObject:
        found: JsonObject | None = self.ask(Get("v1", "namespaces", "", name))
        if found is None:
            raise EvaluationError(f"the namespace {name!r} does not exist")
        return found

    def now(self) -> datetime:
        return datetime.fromisoformat(self.ask(Now()))

    def random(self, length: int) -> bytes:
        self.facts.draws += 1
        return hashlib.shake_256(f"{self.ask(Seed())}:{self.facts.draws}".encode()).digest(length)


def _is_fetched(query: Query) -> bool:
    """Whether the answer is worth weighing. What a cache holds is there anyway."""
    if isinstance(query, Get):
        return query.resource != "namespaces"
    if isinstance(query, ApiCall | HttpCall):
        return not query.max_age
    return isinstance(query, ServiceQuery) and query.is_weighed
