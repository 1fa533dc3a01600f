"""An audit rule that needs a lookup, and a worker that runs it."""

from contextlib import suppress

from admission.cluster.queries import ApiCall
from portal.clusters.context import context_of
from portal.clusters.models import only_cluster
from portal.config import config
from portal.findings.late_audits import Auditor
from portal.findings.models import DEFERRED, Deferred
from portal.findings.new_decisions import Follower
from tests.portal.findings.rig import admit, policy, publish, run
from tests.support.engine import Answers, pod

LIMITS, TOKEN = (
    ApiCall("/api/v1/namespaces/shop/services/limits"),
    ApiCall("/api/v1/namespaces/shop/secrets/token"),
)


def looking_up(name="asks", query=LIMITS, key="{{ found.verdict }}", **fields):
    context = [{"name": "found", "apiCall": {"urlPath": query.path}}]
    deny = {"conditions": {"all": [{"key": key, "operator": "NotEquals", "value": "fine"}]}}
    return policy(
        name, rule={"context": context}, deny=deny, **{"message": "it is {{ found.verdict }}"} | fields
    )


def take_turn(answers):
    auditor = Auditor(Follower(context_of(only_cluster()), config.masks), answers)
    for waiting in DEFERRED.turn(only_cluster()):
        auditor.take(waiting)


def audit(log, answers):
    log.flush()
    assert run("findings").state == "done"
    cluster = Answers(answers)
    take_turn(cluster)
    return cluster


def outcomes(row):
    return [(result["step"], result["status"]) for result in row["results"]]


def check_status_after_deaths(log, deaths, status):
    class Dying:
        def answer(self, query, deadline):
            raise KeyboardInterrupt

    publish(looking_up())
    decision = admit(log, pod())
    log.flush()
    run("findings")
    for _ in range(deaths):
        with suppress(KeyboardInterrupt):
            take_turn(Dying())
    assert outcomes(log.row(decision)) == [("asks", "deferred")]
    audit(log, {LIMITS: {"verdict": "bad"}})
    assert (outcomes(log.row(decision)), Deferred.objects.count()) == ([("asks", status)], 0)
