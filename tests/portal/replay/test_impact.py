"""The impact that the publish page shows is that of today's log, and of the drafts once holds end."""

import pytest

import tasks.replay  # noqa: F401
from admission.replay.text import lines
from admission.rule import Mode
from portal.cluster_policies.shadow import set_shadow
from portal.clusters.models import only_cluster
from portal.jobs.models import Job
from portal.replay import impact
from portal.replay.jobs import start_replay
from portal.replay.models import Replay
from portal.replay.replaying import propose_files
from portal.scheduling.runner import run_job
from portal.store import holds
from portal.store.releases import live_release
from tests.portal.store.rig import ADMIN, LOCAL, proposal, store
from tests.portal.ui.rig import review, text_of
from tests.support.clusters import context
from tests.support.engine import documents, pod
from tests.support.policies import label_policy


@pytest.fixture
def send(log):
    def run(**labels):
        manifest = pod()
        manifest["metadata"]["labels"] = labels
        log.add(manifest, live_release(only_cluster()))
        log.flush()

    store(LOCAL, label_policy(), publish=True)
    return run


def finished(replay):
    while waiting := Job.objects.filter(state="queued", name__startswith="replay").last():
        run_job(waiting.pk)
    return Replay.objects.get(pk=replay.pk)


def current():
    return finished(impact.impact_of(proposal(), ADMIN))


def lower():
    holds.lower_mode(only_cluster(), "require-team", Mode.AUDIT, by=ADMIN)


@pytest.mark.parametrize("hold", [lower, lambda: set_shadow(context(), True)], ids=["lowered", "shadow mode"])
def test_a_held_step_is_counted_as_it_will_act_and_the_hold_is_named(send, hold):
    send(team="shop")
    hold()
    stricter = label_policy(label="owner")
    files = propose_files(context(), documents(stricter), author=LOCAL)
    store(ADMIN, stricter)
    for result in (current().result, finished(start_replay(only_cluster(), [], unstored=files)).result):
        assert (result["newly_denied"], result["held"]) == (1, {"require-team": "audit"})
        assert "require-team is held at audit" in "\n".join(lines(result))


def test_another_steps_hold_is_not_the_drafts_doing(send):
    lower()
    send(owner="me")
    store(ADMIN, label_policy("other", "owner"))
    result = current().result
    assert (result["total"], result["newly_denied"], result["held"]) == (1, 0, {})
    resumed = start_replay(only_cluster(), [], unstored=holds.resumed(context()))
    assert finished(resumed).result["newly_denied"] == 1


def test_it_is_replayed_again_once_the_log_has_grown(send):
    store(ADMIN, label_policy("other", "owner"))
    first = current()
    assert (first.result["total"], current()) == (0, first)
    send(team="shop")
    second = current()
    assert (second.result["newly_denied"], current()) == (1, second)


def test_one_too_large_to_repeat_says_what_it_has_missed(send, admin_client, monkeypatch):
    monkeypatch.setattr(impact, "PART_CALLS", 1)
    store(ADMIN, label_policy("other", "owner"))
    send(team="shop")
    current()
    assert "out of date" not in text_of(review(admin_client))
    send(team="shop")
    send(team="shop")
    assert "This is out of date. It leaves out 2 calls" in text_of(review(admin_client))
