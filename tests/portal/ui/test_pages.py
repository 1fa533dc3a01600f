"""Who opens which page, what it shows them, and the overview's figures."""

import re
from datetime import timedelta
from types import SimpleNamespace

import pytest
from django.test import Client
from django.utils import timezone

from admission.documents.yaml import dump_value
from portal.cluster_policies.shadow import set_shadow
from portal.clusters.models import only_cluster
from portal.config import config
from portal.jobs.models import Job
from portal.overview.figures import figures
from portal.people.access import Access, local_access
from portal.people.models import ChangeRecord, Role
from portal.playground.cases import pasted_case
from portal.playground.stored_tests import keep_test
from portal.playground.trying import try_case
from portal.store.approvals import set_approval_required
from portal.store.exceptions import request_exception
from portal.store.models import Approval, Entry
from portal.store.releases import live_number, live_release
from tests.portal.ui.rig import PLAYGROUND, PUBLISH, draft, fields_of, live, review, text_of
from tests.support.clusters import context
from tests.support.engine import chain, pod
from tests.support.policies import label_policy

MARKUP = "<script>x</script>"
CONTROLS = "/admin/store/release/controls/"


def url_of(path):
    return path if path.startswith("/") else f"/admin/{path}"


@pytest.fixture
def filled(log):
    """For two namespaces: a policy, a draft, a denial, a request for an exception and a stored test."""
    by, made = local_access(), {}
    live(chain({"plugin": "DenyIngresses", "name": MARKUP}, description=MARKUP))
    for namespace in ("shop", "bank"):
        text = label_policy(f"{namespace}-rule", kind="Policy", namespace=namespace) + f"# {MARKUP}\n"
        live(text)
        [entry] = draft(text + "# edited\n")
        denial = log.add(pod(MARKUP, namespace), live_release(only_cluster()))
        log.flush()
        ends = timezone.now().date()
        wish = request_exception(denial.id, reason=MARKUP, owner=MARKUP, ends=ends, by=by)
        trace = try_case(
            only_cluster(),
            pasted_case(dump_value(pod(MARKUP, namespace))),
            [entry.draft],
            by,
            masks=config.masks,
        )
        made[namespace] = [
            *(f"store/policy/{entry.pk}/{page}/" for page in ("change", "history")),
            f"store/revision/{entry.draft_id}/change/",
            f"store/exceptionrequest/{wish.pk}/change/",
            f"playground/storedtest/{keep_test(trace, entry, by=by).pk}/change/",
            f"log/decision/{denial.id}/change/",
        ]
    return made


READ = [
    "",
    *(f"store/{name}/" for name in ("policy", "chain", "release", "revision", "approval")),
    *(f"store/{name}/" for name in ("exceptionentry", "exceptionrequest", "release/3/change")),
    "playground/storedtest/",
]
WRITE = ["store/policy/add/", "store/policy/upload/", "store/exceptionrequest/add/", PUBLISH, PLAYGROUND]
WRITE_FOR_ALL = ["store/chain/add/", "store/exceptionentry/add/"]
APPROVE = ["store/release/0/rollback/"]
ROLES = {
    "viewer": (("viewer",), READ),
    "limited viewer": (("viewer", "shop"), READ),
    "limited approver": (("approver", "shop"), READ + WRITE),
    "author": (("author",), READ + WRITE + WRITE_FOR_ALL),
    "approver": (("approver",), READ + WRITE + WRITE_FOR_ALL + APPROVE),
    "administrator": (("administrator",), [*READ, *WRITE, *WRITE_FOR_ALL, *APPROVE, CONTROLS]),
}


@pytest.mark.parametrize("role, expected", ROLES.values(), ids=list(ROLES))
def test_who_opens_what_and_what_they_see(login, filled, role, expected):
    client, limited = login("dev", *role), len(role) > 1
    the_chain = f"store/chain/{Entry.objects.get(role='chain').pk}/change/"
    paths = [*ROLES["administrator"][1], the_chain, *filled["shop"], *filled["bank"]]
    replies = {path: client.get(url_of(path)) for path in paths}
    opened = {path: reply.content.decode() for path, reply in replies.items() if reply.status_code == 200}
    assert list(opened) == [*expected, the_chain, *filled["shop"], *([] if limited else filled["bank"])]
    assert [path for path, page in opened.items() if MARKUP in page or (limited and "bank" in page)] == []
    links = set(re.findall(r'href="(/admin/[^"?#]*)', opened[""])) - {"/admin/password_change/"}
    assert {link for link in links if client.get(link).status_code != 200} == set()


def test_a_viewer_can_post_nowhere(login, filled):
    client, changes = login("dev", "viewer"), ChangeRecord.objects.count()
    policy, _, _, wish, test, _ = filled["shop"]
    others = [policy.replace("change", page) for page in ("delete", "unmanage")] + ["store/policy/check/"]
    paths = [*WRITE, *WRITE_FOR_ALL, *APPROVE, CONTROLS, policy, wish, test, *others]
    statuses = {path: client.post(url_of(path), {"action": "reject"}).status_code for path in paths}
    assert (statuses, ChangeRecord.objects.count()) == (dict.fromkeys(paths, 403), changes)


def test_an_edit_voids_an_approval_and_nobody_approves_their_own(login):
    set_approval_required(True, by=local_access())
    writer, reader = login("writer", "approver"), login("reader", "approver")

    def press(client, action):
        return text_of(client.post(PUBLISH, fields_of(review(client)) | {"action": action}, follow=True))

    draft(label_policy())
    press(writer, "request")
    assert "you asked for it" in press(writer, "approve")
    assert "reader approved exactly these drafts" in press(reader, "approve")
    draft(label_policy(label="other"))
    assert "a second person must approve" in press(writer, "publish")
    assert (Approval.objects.get().state, live_number(only_cluster())) == ("void", 0)


def test_lowering_pinning_and_resuming(login):
    live(chain({"plugin": "DenyIngresses"}), source="git")
    admin = login("root", "administrator")
    admin.post(CONTROLS, {"action": "lower", "lower-step": "DenyIngresses", "lower-mode": "audit"})
    assert live_release(only_cluster()).steps[0].strictness.mode == "audit"
    assert "there is no release 9" in text_of(admin.post(CONTROLS, {"action": "pin", "pin-release": 9}))
    admin.post(CONTROLS, {"action": "pin", "pin-release": 2})
    assert "root has pinned the release. DenyIngresses is held at audit." in text_of(admin.get("/admin/"))
    admin.post(CONTROLS, {"action": "resume"})
    assert (live_number(only_cluster()), live_release(only_cluster()).steps[0].strictness.mode) == (3, None)


def test_shadow_mode_is_told_but_cannot_be_resumed(login):
    set_shadow(context(), True)
    admin = login("root", "administrator")
    controls, overview = text_of(admin.get(CONTROLS)), text_of(admin.get("/admin/"))
    assert ("Shadow mode holds every step" in controls, "Resume" in controls) == (True, False)
    assert overview.index("enforces nothing") < overview.index("Three things")


def test_exceptions_that_end_soon_or_are_unused(author):
    def exception(name, days):
        ends = str(timezone.now().date() + timedelta(days=days))
        terms = {"reason": "r", "owner": "o", "ends": ends}
        spec = terms | {"lifts": [{"step": "DenyIngresses"}], "objects": {"names": [name]}}
        return {
            "apiVersion": "gatehouse.dev/v1",
            "kind": "Exception",
            "metadata": {"name": name},
            "spec": spec,
        }

    live(exception("soon", 3), exception("late", 90))
    shown = {
        show: [
            row.entry.name for row in author.get(f"/admin/store/exceptionentry/?show={show}").context["rows"]
        ]
        for show in ("ending", "unused")
    }
    assert shown == {"ending": ["soon"], "unused": ["late", "soon"]}


def test_an_empty_portal_shows_what_to_do_first(author):
    assert "Three things to do first" in text_of(author.get("/admin/"))


SPANS = {  # span, namespaces: calls, denied, the namespaces listed
    "this hour": ("hour", None, 3, 2, ["bank", "shop"]),
    "a week": ("week", None, 4, 3, ["shop", "bank"]),
    "one namespace": ("week", frozenset({"bank"}), 1, 1, ["bank"]),
}


@pytest.mark.parametrize("span, namespaces, calls, denied, listed", SPANS.values(), ids=list(SPANS))
def test_figures(log, span, namespaces, calls, denied, listed):
    for manifest in (pod("good"), pod("bad"), pod("bad", "bank")):
        log.add(manifest)
    log.add(pod("bad"), at=timezone.now() - timedelta(days=3))
    log.flush()
    found = figures([only_cluster()], Access("dev", Role.VIEWER, namespaces), span)
    assert (sum(bucket.calls for bucket in found.buckets), found.total.results["denied"]) == (calls, denied)
    assert found.violations == [{"step": "no-bad", "rule": "rule", "mode": "enforce", "total": denied}]
    assert [row["namespace"] for row in found.namespaces] == listed


@pytest.mark.parametrize("minute, start", [(9, "13:00"), (10, "14:00")])
def test_the_shortest_span_is_named_by_its_start(log, author, monkeypatch, minute, start):
    log.add(pod())
    log.flush()
    now = (timezone.now() - timedelta(days=1)).replace(hour=14, minute=minute)
    monkeypatch.setattr("portal.overview.figures.timezone", SimpleNamespace(now=lambda: now))
    page = author.get("/admin/?span=hour")
    assert f"{page.context['figures'].total.start:%H:%M}" == start
    assert f'aria-current="page">Since {start}<' in page.text


def test_a_requests_last_day_is_not_called_its_end(log, author):
    live(label_policy())
    denial = log.add(pod(), live_release(only_cluster()))
    log.flush()
    day = timezone.now().date() + timedelta(days=3)
    request_exception(denial.id, by=local_access(), reason="r", owner="o", ends=day)
    text = author.get("/admin/store/exceptionrequest/").text
    assert re.search(rf'data-label="Last day"[^>]*>{day}<', text)
    assert not re.search(r"\bEnds\b", text)


PROBLEMS = {
    "a role too low": (PUBLISH, 403, "that takes the role author"),
    "another's list": ("auth/user/", 403, "Your role does not allow this"),
    "no such policy": ("store/policy/9/change/", 404, "There is nothing at this address"),
    "no such page": ("/nowhere/", 404, "To the overview"),
}


@pytest.mark.parametrize("path, status, told", PROBLEMS.values(), ids=list(PROBLEMS))
def test_a_refusal_says_why_and_keeps_the_sidebar(login, path, status, told):
    page = login("dev", "viewer").get(url_of(path))
    assert (page.status_code, told in text_of(page), "Decisions" in text_of(page)) == (status, True, True)


def test_a_stranger_is_shown_the_way_to_the_login(db):
    stranger = Client(enforce_csrf_checks=True)
    pages = stranger.get("/nowhere/"), stranger.post("/admin/login/")
    assert [(page.status_code, "To the login" in text_of(page)) for page in pages] == [
        (404, True),
        (403, True),
    ]


def test_routine_runs_do_not_bury_the_other_jobs(author):
    Job.objects.create(cluster=only_cluster(), name="report", state="done")
    for name, state in (("follow", "done"), ("probe", "failed")):
        Job.objects.create(cluster=only_cluster(), name=name, state=state, periodic=True)
    lists = (
        author.get(f"/admin/jobs/job/{query}").context["cl"].result_list for query in ("", "?periodic=all")
    )
    assert [[job.name for job in jobs] for jobs in lists] == [
        ["probe", "report"],
        ["probe", "follow", "report"],
    ]


def test_a_running_job_has_a_bar_and_its_page_reloads(author):
    Job.objects.create(
        cluster=only_cluster(), name="report", state="running", slow=True, done=250, total=1000
    )
    page = author.get("/admin/jobs/job/")
    assert ('max="1000" value="250"></progress> 250 of 1,000' in text_of(page), page["Refresh"]) == (
        True,
        "3",
    )


def test_what_is_failing_heads_the_overview(author):
    page = text_of(author.get("/admin/"))
    assert page.index("No webhook replica") < page.index("Three things")


def test_a_crash_is_explained(author, monkeypatch):
    monkeypatch.setattr("portal.ui.overview.figures", None)
    author.raise_request_exception = False
    reply = author.get("/admin/")
    assert (reply.status_code, "its log has the cause" in text_of(reply)) == (500, True)
