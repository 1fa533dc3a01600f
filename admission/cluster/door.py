"""What a rule holds to reach outside the request. Each answer is asked for once, and recorded."""

import hashlib
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime

from admission.base.errors import EvaluationError, LookupFailed
from admission.base.limits import SHARE_MEMORY, TENANTS_PART_OF_TIME, Deadline, Memory, Share, reply_size
from admission.cluster.queries import ApiCall, Cluster, Get, HttpCall, ImageData, Now, Query, Seed, Write
from admission.values import Json, JsonObject

_TENANTS = "a namespace's own policies"
_TENANTS_AUDIT = "a namespace's own audit rules"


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


class Door:
    __slots__ = (
        "_audit_memory",
        "_cluster",
        "_namespace",
        "_shares",
        "_turn",
        "deadline",
        "enforcing",
        "facts",
        "may_write",
    )

    def __init__(
        self,
        cluster: Cluster,
        deadline: Deadline | None = None,
        facts: Facts | None = None,
        namespace: str = "",
    ) -> None:
        self._cluster = cluster
        self._namespace = namespace
        self.deadline = deadline or Deadline()
        self.facts = facts or Facts()
        self._shares: dict[str, Share] = {}
        self._audit_memory: Memory | None = None
        self._turn: Deadline | None = None
        self.may_write = False
        self.enforcing = True
        """False for a rule in `audit` or `warn`, whose step has changed nothing in an earlier phase."""

    def narrowed(self, namespace: str, seconds: float | None, auditing: bool = False) -> "Door":
        """The door for one step: confined to its namespace if it has one, and with less time.

        With `auditing`, it spends none of the memory that rules which decide the reply need.
        """
        deadline, memory = self._turn or self.deadline, None
        if auditing:
            self._audit_memory = self._audit_memory or Memory(SHARE_MEMORY, "audit rules")
            memory = self._audit_memory
        if seconds is not None:
            deadline = deadline.within(seconds, memory)
        return Door(self._cluster, deadline, self.facts, namespace or self._namespace)

    @contextmanager
    def tenants_turn(self, audit_seconds: float | None) -> Iterator[Deadline]:
        """Doors that are narrowed meanwhile spend what the namespace's own policies have between them.

        Their audit rules, for which `audit_seconds` is given, have a share apart.
        """
        if audit_seconds is None:
            share = self._share(_TENANTS, self.deadline.seconds_left * TENANTS_PART_OF_TIME)
        else:
            share = self._share(_TENANTS_AUDIT, audit_seconds)
        with share.turn(self.deadline) as self._turn:
            try:
                yield self._turn
            finally:
                self._turn = None

    def _share(self, whose: str, seconds: float) -> Share:
        if whose not in self._shares:
            self._shares[whose] = Share(seconds, whose)
        return self._shares[whose]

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
    return isinstance(query, ImageData)
