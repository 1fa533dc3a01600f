"""What the routes do. test_routes has who may call them."""

import base64
import json
import subprocess
import sys
from datetime import timedelta

import pytest
from django.test import Client
from django.utils import timezone

from admission.documents.yaml import load_value
from devtools.environment import clean_environment
from portal.api import formats
from portal.clusters.models import only_cluster
from portal.people.models import Token
from portal.store.releases import live_release
from tests.portal.api.rig import CHAIN, fill, pod, publish, work
from tests.support.policies import label_policy

POLICY = label_policy()
BODIES = {
    "YAML": (POLICY, "application/yaml"),
    "YAML from Windows": ("\ufeff" + POLICY.replace("\n", "\r\n"), "application/yaml"),
    "text in JSON": ({"text": POLICY}, "application/json"),
    "a document in JSON": ({"document": load_value(POLICY)}, "application/json"),
    "the document itself": (load_value(POLICY), "application/json"),
}


@pytest.mark.parametrize("body, content_type", BODIES.values(), ids=list(BODIES))
def test_a_policy_is_posted_as_text_or_as_its_document(author, body, content_type):
    made = author("POST", "policies/", body, 201, content_type)
    assert (made["document"], made["revision"], made["is_live"]) == (load_value(POLICY), 1, False)
    assert author("GET", f"policies/{made['id']}/") | {"warnings": []} == made


def test_a_mistake_has_its_place_cause_and_fix(author):
    body = {"text": POLICY.replace("failureAction", "failureActon")}
    (error,) = author("POST", "policies/", body, 400)["errors"]
    assert (error["place"], error["line"]) == ("line 14, ClusterPolicy 'require-team'", 14)
    assert error["path"] == ["spec", "rules", 0, "validate", "failureActon"]
    assert ("failureActon" in error["cause"], error["fix"]) == (True, "did you mean 'failureAction'?")
    assert author("POST", "policies/check/", body) == {"errors": [error], "warnings": []}
    assert author("GET", "policies/")["results"] == []


def cursor(position):
    return base64.b64encode(f"p={position}".encode()).decode()


BAD_CALLS = {
    "broken JSON": ("POST", "import/", "{", 400, "the body is not valid JSON"),
    "a lone surrogate": ("POST", "policies/", '{"text": "\\ud800"}', 400, "the body is not valid JSON"),
    "not UTF-8": ("POST", "policies/", b"\xff", 400, "the body is not UTF-8"),
    "deep": ("POST", "policies/", "[" * 300 + "]" * 300, 400, "nested past the limit"),
    "a list": ("POST", "import/", "[1]", 400, "Expected a dictionary"),
    "a misspelt option": ("POST", "import/", {"files": [], "dryrun": True}, 400, "dryrun: there is no such field; did you mean 'dry_run'?"),
    "an option in the query": ("POST", "import/?dry_run=1", {"files": []}, 400, "give its options in the body"),
    "a NUL": ("POST", "import/", {"files": [{"text": "\0"}]}, 400, "files[0].text: Null characters"),
    "a NUL in a filter": ("GET", "policies/?name=%00", None, 400, "name: Null characters"),
    "a huge id": ("POST", "releases/", {"revisions": [10**19]}, 400, "revisions[0]: Ensure this value is less"),
    "a huge id in the route": ("GET", f"policies/{10**30}/", None, 404, "no such route or id"),
    "a forged cursor": ("GET", f"policies/?cursor={cursor('x')}", None, 400, "follow `next`"),
    "a bad age": ("GET", "decisions/?since=soon", None, 400, "since: Give an age"),
    "a misspelt filter": ("GET", "decisions/?namspace=shop", None, 400, "did you mean 'namespace'?"),
    "another kind": ("POST", "policies/", {"text": CHAIN}, 400, "this kind has a page of its own"),
    "a misspelt setting": ("POST", "policies/", {"text": POLICY, "settings": {"policy": "x"}}, 400, "no setting 'policy'"),
    "a period for compliance": ("POST", "reports/", {"since": "1d"}, 400, "since: Compliance is about the present"),
    "a live replay": ("POST", "replays/", {"files": [], "live": True}, 403, "that takes the role administrator"),
}  # fmt: skip


@pytest.mark.parametrize("method, route, body, status, text", BAD_CALLS.values(), ids=list(BAD_CALLS))
def test_bad_calls(author, method, route, body, status, text):
    (message,) = author.refusal(method, route, body, status)
    assert text in message


def test_a_body_has_a_limit(author, monkeypatch):
    monkeypatch.setattr(formats, "MAX_FILE_BYTES", 100)
    assert author.refusal("POST", "policies/", {"text": POLICY}, 413) == [
        "the body is past the limit of 32 MiB"
    ]


def test_an_edit_from_an_old_revision_is_a_conflict(author):
    route = f"policies/{author('POST', 'policies/', {'text': POLICY, 'settings': {'mode': 'warn'}})['id']}/"
    second = author("PUT", f"{route}?base=1", {"text": label_policy(label="owner")})
    assert (second["revision"], second["settings"]) == (2, {"mode": "warn"})
    for method, body in (("PUT", {"text": POLICY}), ("DELETE", None)):
        assert "author saved revision 2" in author.refusal(method, f"{route}?base=1", body, 409)[0]
    author("DELETE", f"{route}?base=2", status=204)
    author("GET", route, status=404)
    history = author("GET", "revisions/", {"entry": second["id"]})["results"]
    assert [(one["number"], one["removed"]) for one in history] == [(3, True), (2, False), (1, False)]
    assert "+# Every pod names its owner." in history[1]["diff"]


def test_from_a_draft_to_a_rollback_with_approval(author, admin, caller):
    approver = caller("approver", "approver")
    admin("PUT", "releases/controls/", {"approval_required": True})
    policy = author("POST", "policies/", {"text": POLICY})
    stale = {"revisions": [policy["revision_id"]]}
    author("PUT", f"policies/{policy['id']}/", {"text": label_policy(label="owner")})
    author("POST", "approvals/", stale, 409)
    choice = {"revisions": [draft["revision"]["id"] for draft in author("GET", "drafts/")], "base": 0}
    assert author("POST", "releases/preview/", choice)["needs_approval"]
    assert author.refusal("POST", "releases/", choice, 403) == [
        "a second person must approve each release; ask for approval"
    ]
    approval = author("POST", "approvals/", choice | {"note": "why"})
    assert approver("POST", f"approvals/{approval['id']}/approve/")["state"] == "approved"
    author("POST", "releases/", choice | {"base": 7}, 409)
    release = author("POST", "releases/", choice, 201)
    assert [release[key] for key in ("number", "route", "approver", "note")] == [
        1,
        "approved",
        "approver",
        "why",
    ]
    assert [one["number"] for one in author("GET", "releases/1/")["revisions"]] == [2]
    assert approver("POST", "releases/0/rollback/")["restores"] == 0
    assert live_release(only_cluster()).steps == ()
    last = admin("GET", "changes/", {"subject": "release"})["results"][0]
    assert (last["who"], last["token"]) == ("approver", "approver-token")


def test_a_draft_is_discarded(author):
    discard = f"revisions/{author('POST', 'policies/', {'text': POLICY})['revision_id']}/discard/"
    author("POST", discard, status=204)
    assert author("GET", "drafts/") == []
    author("POST", discard, status=409)


def test_holds_last_until_resumed(admin):
    publish(POLICY)
    assert admin("POST", "releases/lower/", {"step": "require-team", "mode": "audit"})["lowered"]
    assert admin("POST", "releases/2/pin/")["pinned_by"] == "admin"
    waiting = admin("POST", "import/", {"files": [{"text": CHAIN}], "publish": True})
    assert (waiting["release"], len(admin("GET", "releases/controls/")["waiting"])) == (None, 1)
    resumed = admin("POST", "releases/resume/")
    assert resumed == {"live": 3, "approval_required": False, "pinned_by": "", "lowered": {}, "waiting": []}


def test_a_case_is_tried_kept_and_then_blocks_a_release(author):
    policy, case = author("POST", "policies/", {"text": POLICY}), {"manifest": json.dumps(pod())}
    trace = author("POST", "playground/", case)
    assert [row["policy"] for row in trace["rows"] if row["denies"]] == [policy["id"]]
    assert author("POST", "playground/", case | {"revisions": []})["allowed"]
    test = author("POST", "tests/", case | {"policy": policy["id"]})
    edited = author("PUT", f"policies/{policy['id']}/", {"text": POLICY.replace("[Pod]", "[Service]")})
    choice = {"revisions": [edited["revision_id"]]}
    assert "expected fail, got skip" in author.refusal("POST", "releases/", choice, 400)[0]
    assert author("POST", f"tests/{test['id']}/accept/")["run"]["passed"]
    author("POST", "releases/", choice, 201)


def test_a_limited_author_cannot_look_into_the_cluster(caller):
    case = {"manifest": json.dumps(pod()), "live": True}
    assert (
        "may not read the cluster"
        in caller("dev", "author", "shop").refusal("POST", "playground/", case, 403)[0]
    )


@pytest.mark.parametrize("route, key", [("decisions/", "name"), ("policies/", "name")])
def test_pages_follow_one_another(author, log, route, key):
    for name in "abcde":
        author("POST", "policies/", {"text": label_policy(name)})
        log.add(pod(name=name), at=timezone.now() - timedelta(seconds=200 - ord(name)))
    log.flush()
    pages, url = [], f"/api/v1/{route}?limit=2"
    while url:
        page = author.client.get(url).json()
        pages.append("".join(row[key] for row in page["results"]))
        url = page["next"]
    assert pages == ["ed", "cb", "a"]
    assert [row[key] for row in author("GET", route, {"name": "c"})["results"]] == ["c"]


def test_a_denial_is_found_excepted_and_reported(author, admin, log):
    publish(POLICY)
    denial = log.add(pod(), live_release(only_cluster()))
    log.flush()
    assert author("GET", f"decisions/{denial.id}/")["results"][0]["status"] == "fail"
    assert author("GET", "overview/")["total"]["results"] == {"denied": 1}
    ends = str(timezone.now().date() + timedelta(days=2))
    wish = {"decision": f"denied (decision {denial.id})", "reason": "late", "owner": "me", "ends": ends}
    wish = author("POST", "exception-requests/", wish)
    assert admin("POST", f"exception-requests/{wish['id']}/grant/")["state"] == "granted"
    assert [one["reason"] for one in author("GET", "exceptions/live/", {"show": "ending"})] == ["late"]
    revoke = f"exceptions/{author('GET', 'exceptions/live/')[0]['id']}/revoke/"
    author("POST", revoke, {}, 400)
    assert author("POST", revoke, {"reason": "mended"}) == {"release": 3}
    assert author("GET", f"exception-requests/{wish['id']}/")["standing"] == "removed"
    author("POST", revoke, {"reason": "mended"}, 404)
    report = author("POST", "reports/", {"kind": "decisions", "format": "csv", "since": "1h"}, 202)
    author("GET", f"reports/{report['id']}/download/", status=409)
    work()
    assert author("GET", "reports/", {"format": "csv"})["results"][0]["state"] == "done"
    file = author.client.get(f"/api/v1/reports/{report['id']}/download/", headers={"Accept": "text/csv"})
    assert (file["Content-Type"].split(";")[0], b"shop" in file.getvalue()) == ("text/csv", True)


def test_a_limited_replay_of_files_counts_only_its_namespaces(log, caller):
    fill(log)
    dev = caller("dev", "author", "shop", "spare")
    files = [{"text": label_policy("more", kind="Policy", namespace="shop")}]
    started = [dev("POST", "replays/", {"files": files, "namespaces": n}, 202) for n in (None, ["spare"])]
    work()
    assert [dev("GET", f"replays/{one['id']}/")["result"]["total"] for one in started] == [1, 0]
    dev("POST", "replays/", {"files": files, "namespaces": ["bank"]}, 403)
    (refusal,) = dev.refusal("POST", "replays/", {"files": files, "existing": True}, 403)
    assert "may not read the cluster" in refusal
    assert dev("GET", "policies/", {"name": "more"})["results"] == []


def test_the_text_that_an_approver_reads_is_the_document_that_runs(author):
    other = load_value(label_policy(label="owner"))
    author("POST", "import/", {"files": [{"text": POLICY, "documents": [other]}]})
    (stored,) = author("GET", "policies/")["results"]
    assert load_value(stored["text"]) == stored["document"] == other


def test_users_and_their_tokens(admin):
    user = admin("POST", "users/", {"username": "dev", "role": "author", "namespaces": ["shop"]})
    changed = admin("PATCH", f"users/{user['id']}/", {"role": "viewer"})
    assert (changed["role"], changed["namespaces"]) == ("viewer", ["shop"])
    browser = Client(enforce_csrf_checks=True)
    browser.force_login(admin.user)
    order = {"data": {"name": "ci", "user": "dev", "source": "git"}, "content_type": "application/json"}
    assert "CSRF" in browser.post("/api/v1/tokens/", **order).json()["errors"][0]["cause"]
    browser.cookies["csrftoken"] = "x" * 32
    made = browser.post("/api/v1/tokens/", **order, headers={"X-CSRFToken": "x" * 32})
    assert "no-store" in made["Cache-Control"]
    assert "secret" not in admin("GET", f"tokens/{made.json()['id']}/")
    dev = Client(headers={"Authorization": f"Bearer {made.json()['secret']}"})
    assert dev.get("/api/v1/me/").json() == {
        "name": "dev", "role": "viewer", "namespaces": ["shop"], "token": "ci", "source": "git", "reviewed": False,
        "clusters": None,
    }  # fmt: skip
    Token.objects.update(expires_at=timezone.now())
    assert dev.get("/api/v1/me/").status_code == 401


def test_commands_and_workers_start_without_the_api(tmp_path):
    program = (
        "import sys, django; django.setup(); import tasks.app; tasks.app.app.loader.import_default_modules();"
        "from portal.cli.commands import export, import_, replay;"
        "print(sorted({'rest_framework', 'drf_spectacular', 'django_filters'} & set(sys.modules)))"
    )
    variables = {
        "GATEHOUSE_DATA_DIR": str(tmp_path),
        "DJANGO_SETTINGS_MODULE": "portal.settings",
        "CELERY_SKIP_CHECKS": "1",
    }
    ran = subprocess.run(
        [sys.executable, "-c", program], env=clean_environment(**variables), capture_output=True, text=True
    )
    assert ran.stdout == "[]\n", ran.stderr
