"""The limits on writes after the reply."""

from unittest.mock import Mock

import pytest
from django.utils import timezone

from admission.engine.generation.plan import Place
from portal.clusters.models import only_cluster
from portal.config import config
from portal.generation import queue_runner, session
from portal.generation.models import Work


@pytest.mark.django_db
def test_attempts_at_a_write(monkeypatch):
    monkeypatch.setitem(queue_runner.HANDLERS, "failing", Mock(side_effect=session.Failure("refused")))
    Work.objects.create(cluster=only_cluster(), kind="failing", data={})
    goes_on = []
    for _ in range(12):
        queue_runner.run_slice(Mock(cluster=only_cluster()))
        goes_on.append(bool(Work.objects.exclude(due_at=None).update(due_at=timezone.now())))
    assert (goes_on, Work.objects.get().error) == ([True] * 11 + [False], "refused")


@pytest.mark.parametrize("apart, slept", [(1 / 50, 0), (1 / 51, 1 / 50 - 1 / 51), (0, 1 / 50)])
def test_write_rate(clock, apart, slept):
    clock.drive(session)
    writer = session.Session(Mock(), config.generation, config.masks, Mock(), "gatehouse", Mock())
    for _ in range(2):
        writer.write("POST", Place("v1", "configmaps", "shop", "a"), {}, secret=False)
        clock.now += apart
    assert clock.slept == pytest.approx(slept)
