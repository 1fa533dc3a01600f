"""Run the audit rules that a decision deferred, and put their results in its record."""

from django.db import transaction
from django.db.models import F

from admission.cluster.queries import AnswerSource
from admission.engine.release import Planned, Release
from admission.kube.patch import apply_patch
from admission.replay.calls import Call
from admission.replay.findings import is_applied
from admission.replay.masks import decide_watching
from admission.replay.plans import Excerpt
from admission.rule import Mode, Status
from admission.spool.record import RecordedResult
from admission.spool.recording import record_of, summary_of
from admission.spool.redaction import Redactor
from portal.findings.lookups import RecordedFirst, Remembering
from portal.findings.models import Deferred
from portal.findings.new_decisions import Follower, call_of, deferred_in
from portal.log.late_results import Amendment, amend
from portal.log.models import Decision
from portal.log.partial_records import skim
from portal.log.records import load_records

MAX_ATTEMPTS = 3
UNKNOWN = "unknown"


class Auditor:
    """For one run of a job."""

    def __init__(self, follower: Follower, cluster: AnswerSource) -> None:
        self._cluster = Remembering(cluster)
        self._follower = follower

    def take(self, waiting: Deferred) -> None:
        row, stored = Deferred.objects.filter(pk=waiting.pk), Decision.objects.filter(pk=waiting.pk)
        # Counted first, so that a decision that kills its worker does not block the rest for ever.
        row.update(attempts=F("attempts") + 1)
        amendments: list[Amendment] = []
        for decision, record in load_records(stored):
            if waiting.attempts < MAX_ATTEMPTS:
                release = self._follower.release(decision.release)
                amendments = audit(call_of(decision, record), release, self._cluster, self._follower.redactor)
            else:
                cause = f"its worker died {MAX_ATTEMPTS} times"
                amendments = [_unknown(index, cause) for index in deferred_in(record["results"])]
        with transaction.atomic():
            if row.delete()[0] and amendments:
                amend(waiting.pk, amendments)
                self._follower.record(self._follower.sightings(skim([waiting.pk.hex])))


def audit(call: Call, release: Release, cluster: AnswerSource, redactor: Redactor) -> list[Amendment]:
    """Each rule runs alone, so that one that needs a redacted value leaves the others their results."""
    results, amendments = call.record["results"], []
    plan = {_names(planned): planned for planned in release.plan(call.review.phase, call.review.route)}
    ended = set()
    for index in deferred_in(results):
        result = results[index]
        planned = plan.get((result["step"], result["policy"], result["chain"], result["rule"]))
        applied = list(filter(is_applied, results[:index]))
        if planned is None:
            amendments.append(
                _unknown(index, f"release {call.release} is not in this database, or no longer compiles")
            )
        elif planned.step in ended:
            note = {
                "status": Status.SKIP,
                "message": "an earlier rule applied, and the policy applies only one",
            }
            amendments.append(Amendment(index, note))
        elif call.is_blank or any(one.get("redacted") for one in applied):
            amendments.append(_unknown(index, "the object is redacted, as a mutator can see Secrets"))
        else:
            amendments.append(done := _run(index, planned, call, applied, cluster, redactor))
            if planned.step.program.first_only and done.note["status"] in (Status.PASS, Status.FAIL):
                ended.add(planned.step)
    return amendments


def _run(
    index: int,
    planned: Planned,
    call: Call,
    applied: list[RecordedResult],
    cluster: AnswerSource,
    redactor: Redactor,
) -> Amendment:
    review = call.review
    for result in applied:
        if review.object:
            review = review.replace(object=apply_patch(review.object, result["patch"]))
    read, decision = decide_watching(Excerpt((planned,)), review, RecordedFirst(call, cluster), call)
    if read:
        return _unknown(index, f"it reads {read}, which is redacted")
    if not decision.results:
        return _unknown(index, "the rule no longer matches, as the cluster has changed")
    decision.review = review  # the one that was watched holds marks that cannot be stored
    decision.results[0].mode = Mode.AUDIT
    redacted = redactor.redact(decision, None)
    record = record_of(decision, redacted)
    return Amendment(index, dict(record["results"][0]), record["facts"], summary_of(decision, redacted))


def _names(planned: Planned) -> tuple[object, ...]:
    step = planned.step
    return step.name, step.policy and step.policy.full, step.chain and step.chain.name, planned.rule.name


def _unknown(index: int, cause: str) -> Amendment:
    return Amendment(index, {"status": UNKNOWN, "message": f"not run after the reply: {cause}"})
