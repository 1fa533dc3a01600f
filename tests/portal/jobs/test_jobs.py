"""A job is a row, and outlives lost messages and dead workers."""

from datetime import timedelta

import pytest
from django.utils import timezone

from portal.base import broker
from portal.clusters.models import only_cluster
from portal.jobs.handlers import JobFailed, job
from portal.jobs.models import Job, JobSchedule
from portal.jobs.starting import start_job
from portal.scheduling import runner, scheduler
from portal.scheduling.runner import run_job


@pytest.fixture
def sent(transactional_db, monkeypatch):
    only_cluster()
    messages = []
    monkeypatch.setattr(broker, "send", lambda task, job_id, slow: messages.append(job_id))
    handlers = {}
    monkeypatch.setattr("portal.jobs.handlers.HANDLERS", handlers)
    monkeypatch.setattr(runner, "HANDLERS", handlers)
    monkeypatch.setattr(scheduler, "HANDLERS", handlers)
    return messages


def an_hour_passes():
    then = timezone.now() - timedelta(hours=1)
    Job.objects.update(touched_at=then, created_at=then)
    JobSchedule.objects.update(last_run_at=then, looked_at=then)


def test_a_waiting_job_serves_two_requests_and_runs_once(sent):
    calls = []
    job("count")(lambda attempt: calls.append(attempt.job.arguments) or {"ok": True})
    first, second = (
        start_job("count", {"a": 1}, cluster=only_cluster()),
        start_job("count", {"a": 1}, cluster=only_cluster()),
    )
    run_job(first.pk)
    run_job(first.pk)
    assert (first, sent, calls) == (second, [first.pk], [{"a": 1}])
    assert list(Job.objects.values_list("state", "result")) == [("done", {"ok": True})]


@pytest.mark.parametrize(
    "error, text", [(JobFailed("no cluster"), "no cluster"), (KeyError("a"), "crashed with KeyError: 'a'")]
)
def test_a_failure_is_on_the_row(sent, error, text):
    def fail(attempt):
        raise error

    job("fail")(fail)
    run_job(start_job("fail", cluster=only_cluster()).pk)
    assert list(Job.objects.values_list("state", "error")) == [("failed", text)]


def test_a_job_whose_worker_died_goes_on_from_its_checkpoint_but_not_for_ever(sent):
    seen = []

    def die(attempt):
        seen.append(attempt.job.checkpoint.get("page", 0))
        attempt.progress(1, checkpoint={"page": seen[-1] + 1})
        raise KeyboardInterrupt

    job("die")(die)
    start_job("die", cluster=only_cluster())
    while sent:
        with pytest.raises(KeyboardInterrupt):
            run_job(sent.pop())
        scheduler.tick()
        assert not sent
        an_hour_passes()
        scheduler.tick()
    assert (seen, Job.objects.get().state) == (list(range(scheduler.MAX_ATTEMPTS)), "failed")


def test_a_periodic_job_starts_when_due_and_keeps_few_rows(sent):
    job("often", every=60)(lambda attempt: None)
    for _ in range(scheduler.PERIODIC_RUNS_KEPT + 5):
        scheduler.tick()
        run_job(sent.pop())
        scheduler.tick()
        assert not sent
        an_hour_passes()
    assert Job.objects.count() == scheduler.PERIODIC_RUNS_KEPT + 1
