"""Replays as jobs, on the stored log, and their pages."""

import pytest
from django.contrib.auth.models import User

import tasks.replay  # noqa: F401
from admission.base.errors import Invalid
from admission.replay.coverage import NO_HOOK, SKIPPED
from admission.replay.overwrites import Overwrite
from admission.replay.text import blind_spots
from admission.spool import writer
from admission.spool.lines import _line, decision_line
from admission.spool.redaction import Redacted
from portal.clusters.models import only_cluster
from portal.config import config
from portal.jobs.handlers import Attempt
from portal.jobs.models import Job
from portal.log.ids import from_milliseconds
from portal.people.access import Access, local_access
from portal.people.models import Role
from portal.replay import jobs
from portal.replay.models import Part, Replay
from portal.replay.overwrites import find_overwrites
from portal.replay.reading import Traffic
from portal.replay.replaying import propose_files
from portal.scheduling.runner import run_job
from portal.store.drafts import save_documents
from portal.store.importing import Request, import_documents
from portal.store.models import Revision
from portal.store.server_flags import remember_flags
from portal.visibility import visible_rows
from tests.admission.replay.policies import adds, denies, replica, requires
from tests.admission.replay.recording import counts, with_sidecar
from tests.support.clusters import context
from tests.support.engine import chain, documents, pod

pytestmark = pytest.mark.django_db


def start(*policies, **options):
    saved = save_documents(documents(*policies), author=local_access())
    return jobs.start_replay(only_cluster(), [entry.draft for entry in saved.entries], **options)


def work(limit=None):
    for _ in range(limit or 1000):
        if not (waiting := Job.objects.filter(state="queued").last()):
            break
        run_job(waiting.pk)


def result_of(replay):
    work()
    replay = Replay.objects.get(pk=replay.pk)
    assert replay.error == ""
    return replay.result


@pytest.mark.parametrize("size", [1, 4, 1000])
def test_a_request_counts_once_wherever_the_log_is_divided(record, monkeypatch, size):
    monkeypatch.setattr(jobs, "PART_CALLS", size)
    recording = record(adds(), requires())
    recording.send(pod("a"), pod("b", labels={"team": "shop"}), other_webhook=with_sidecar)
    for decision in [recording.mutate(replica()) for _ in range(3)]:
        recording.validate(decision.object)
    recording.store()
    result = result_of(start(adds("other", name="add-team")))
    assert counts(result) == {"total": 5, "newly_denied": 4, "patch_changed": 1}
    assert (result["by_rule"]["require-team/r"]["newly_denied"], Part.objects.count()) == (4, 0)


def test_a_record_from_before_credentials_were_masked_tells_a_draft_none(record, monkeypatch):
    def in_clear(decision, _redacted):
        line = decision_line(decision, Redacted(decision.review.request, [], {}))
        return _line(*line.strip().replace(b'"masking":2,', b"").split(b"\t")[1:])

    monkeypatch.setattr(writer, "decision_line", in_clear)
    container = {"name": "app", "image": "app", "env": [{"name": "DB_PASSWORD", "value": "hunter2"}]}
    record(adds()).send(pod(spec={"containers": [container]})).store()
    guess = denies("guess", "{{ request.object.spec.containers[0].env[0].value }}", "hunter2")
    assert counts(result_of(start(guess))) == {"total": 1, "unknown": 1}
    result = result_of(start(adds(value="other"), requires("owner")))
    assert (counts(result), "hunter2" in str(result)) == ({"total": 1, "newly_denied": 1}, False)


def test_progress_and_a_worker_that_dies(record, monkeypatch):
    monkeypatch.setattr(jobs, "PART_CALLS", 4)
    record(adds()).send(*(pod(f"web-{n}") for n in range(4))).store()
    replay = start(requires("owner"))
    work(2)
    assert (replay.state, replay.percent) == ("running", 50)

    def die(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Attempt, "progress", die)
        work()
    Job.objects.update(state="queued")  # every job runs again, the finished ones too
    assert counts(result_of(replay)) == {"total": 4, "newly_denied": 4}


def test_a_replay_of_some_namespaces_knows_nothing_of_the_rest(record):
    record(adds()).send(pod("ours"), pod("theirs", "bank")).store()
    result = result_of(start(requires("owner"), namespaces=["shop"]))
    assert counts(result) == {"total": 1, "newly_denied": 1}
    assert "bank" not in str(result)
    assert counts(result_of(start(requires("owner"), namespaces=[]))) == {}
    with pytest.raises(Invalid, match="cannot make live lookups"):
        start(requires("owner"), namespaces=["shop"], live=True)


RECORDING = {  # name: (the kinds that are recorded, the rules to skip, why Ingresses are not seen)
    "no hook": ("", "", [NO_HOOK]),
    "recorded": ("Ingress", "", []),
    "skipped": ("Ingress", "leases resource=ingresses,namespace=ci-*", [SKIPPED]),
    "others are skipped": ("Ingress", "leases */status operation=delete", []),
}


@pytest.mark.parametrize("kinds, skip, reasons", RECORDING.values(), ids=list(RECORDING))
def test_what_the_server_records_is_known_without_its_flags(record, monkeypatch, kinds, skip, reasons):
    record(adds())
    with monkeypatch.context() as server:
        server.setenv("GATEHOUSE_RECORD_KIND", kinds)
        server.setenv("GATEHOUSE_LOG_SKIP", skip)
        remember_flags(context(), config.log.skip)
    result = result_of(start(requires(kinds=["Ingress"])))
    assert [row["reason"] for row in result["not_seen"]] == reasons
    assert blind_spots(result)[-1] == "every request, since the log holds none for this period"


def test_a_limited_user_is_shown_only_replays_of_their_own_namespaces(record):
    record(adds())
    own = start(requires(), by="dev", namespaces=["shop"])
    for by, namespaces in (("dev", None), ("dev", ["bank", "shop"]), ("other", ["shop"])):
        start(requires(), by=by, namespaces=namespaces)
    access = Access("dev", Role.AUTHOR, namespaces=frozenset({"shop"}))
    assert list(visible_rows(access, Replay)) == [own]


def test_files_can_leave_out_what_their_source_held():
    import_documents(context(), documents(adds(), requires()), Request(publish=True), local_access("git"))
    release = propose_files(context(), documents(requires()), author=local_access("git"), prune=True).release
    assert [step.name for step in release.steps] == ["require-team"]


def test_since(record):
    recording = record(adds()).send(pod("early"))
    since = from_milliseconds(recording.now + 1)
    recording.send(pod("late")).store()
    assert counts(result_of(start(requires("owner"), since=since))) == {"total": 1, "newly_denied": 1}


def test_files_mean_what_an_import_would_publish_and_nothing_is_stored(record):
    record(requires(), chain({"policy": "require-team"}))
    save_documents(documents(requires("unpublished")), author=local_access())
    revisions = Revision.objects.count()
    release = propose_files(context(), documents(chain(), adds()), author=local_access()).release
    assert ([step.name for step in release.steps], Revision.objects.count()) == (["add-team"], revisions)


def test_the_page_shows_progress_and_then_the_result_as_text(record, admin_client, client):
    record(adds()).send(pod(), userInfo={"username": "<script>"}).store()
    replay = start(adds(value="<b>"), requires(kinds=["Ingress"]))
    url = f"/admin/replay/replay/{replay.pk}/change/"
    waiting = admin_client.get(url)
    assert ("Replaying: 0%" in waiting.text, waiting.headers["Refresh"]) == (True, "2")
    work()
    page = admin_client.get(url)
    for text in (
        "Patch changed: 1",
        "&lt;script&gt; (1)",
        "+    team: &lt;b&gt;",
        "Ingress, for require-team: Gatehouse was not sent",
    ):
        assert text in page.text
    assert "Refresh" not in page.headers
    assert "1 patch changed" in admin_client.get("/admin/replay/replay/").text
    client.force_login(User.objects.create(username="staff", is_staff=True))
    assert client.get(url).status_code == 403


def test_a_failure_is_shown(record, admin_client):
    record(adds())
    replay = start(requires(), existing=True)
    work()
    assert (
        "The replay failed: existing objects need a cluster"
        in admin_client.get(f"/admin/replay/replay/{replay.pk}/change/").text
    )


def test_two_mutators_that_write_one_path(record):
    recording = record(adds(name="a"), adds("owner", name="b"), adds(name="c", value="shop", always=True))
    recording.send(pod("one"), pod("two"), pod("labelled", labels={"team": "bank"})).store()
    overwrite = Overwrite("/metadata/labels/team", "a/r", "c/r")
    assert find_overwrites(Traffic(only_cluster())) == [(overwrite, 2, recording.decisions[2].id)]
    assert find_overwrites(Traffic(only_cluster(), namespaces=["bank"])) == []


def test_a_policy_that_another_source_manages_can_be_previewed_and_stays_that_sources():
    [entry] = save_documents(documents(requires()), author=local_access("cluster")).entries
    changed = documents(requires())[0].body
    changed["metadata"]["annotations"] = {"policies.kyverno.io/severity": "high"}
    proposal = propose_files(context(), documents(changed), author=local_access())
    assert [change.entry.pk for change in proposal.changes] == [entry.pk]
    assert f"{entry} is managed by the source 'cluster', so make the change there" in proposal.warnings
    assert list(Revision.objects.values_list("entry__source", flat=True)) == ["cluster"]
