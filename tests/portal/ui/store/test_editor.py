"""The policy editor, publishing and rolling back, through the pages' forms."""

from datetime import timedelta

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.utils import timezone

from admission.documents.kinds import Role
from admission.releases.document_kinds import identify
from admission.releases.families import KINDS
from portal.clusters.models import only_cluster
from portal.people.access import local_access
from portal.replay.models import Replay
from portal.store.drafts import remove_entries
from portal.store.editing import problems_in, read_one
from portal.store.models import Chain, Entry, Policy, Revision
from portal.store.releases import live_number, live_release
from portal.store.starters import starters
from tests.portal.ui.rig import PUBLISH, draft, fields_of, live, review, text_of
from tests.support.engine import chain
from tests.support.policies import label_policy

ADD = "/admin/store/policy/add/"


def page_of(entry, page="change"):
    return f"/admin/store/policy/{entry.pk}/{page}/"


def test_every_save_is_a_revision_and_an_untouched_form_is_no_change(admin_client):
    admin_client.post(ADD, {"text": label_policy()})
    url = page_of(Policy.objects.get())
    modes = {
        "mode": "warn",
        "namespaceModes-namespace": ["*-lab", ""],
        "namespaceModes-mode": ["off", "warn"],
    }
    for changes in ({}, modes, {}):
        assert admin_client.post(url, fields_of(admin_client.get(url)) | changes).status_code == 302
    assert list(Revision.objects.values_list("number", "author", "settings")) == [
        (2, "admin", {"mode": "warn", "namespaceModes": {"*-lab": "off"}}),
        (1, "admin", {}),
    ]


MISTAKES = {
    "a misspelt field": (label_policy().replace("message", "mesage"), ("line 15", "did you mean 'message'?")),
    "bad YAML": (label_policy().replace("[Pod]", "[Pod"), ("not valid YAML",)),
    "two documents": (f"{label_policy('a')}---\n{label_policy('b')}", ("holds 2 documents",)),
    "a name in use": (label_policy("taken"), ("exists already",)),
    "no policy": ("apiVersion: v1\nkind: Pod\nmetadata: {name: a}", ("line 2", "not supported")),
    "only a comment": ("# soon", ("no document",)),
}


@pytest.mark.parametrize("text, parts", MISTAKES.values(), ids=list(MISTAKES))
def test_a_mistake_is_refused_and_the_text_is_kept(admin_client, text, parts):
    draft(label_policy("taken"))
    page = text_of(admin_client.post(ADD, {"text": text}))
    assert [part for part in (*parts, text) if part not in page] == []
    assert Revision.objects.count() == 1


def test_typing_is_checked_at_its_line(admin_client):
    reply = admin_client.post("/admin/store/policy/check/", {"text": MISTAKES["a misspelt field"][0]})
    [problem] = reply.json()["problems"]
    assert (problem["type"], problem["line"], "did you mean" in problem["text"]) == ("error", 15, True)


def test_every_kind_that_acts_has_a_starter_with_nothing_wrong():
    texts = starters(local_access(), list(Role)).values()
    assert [problems_in(text, list(Role)) for text in texts] == [{"warning": ()}] * len(texts)
    covered = {identify(read_one(text, list(Role)))[:2] for text in texts}
    assert {key for key, kind in KINDS.items() if kind.role is Role.POLICY} - covered == set()


def test_the_second_of_two_authors_gets_a_conflict_and_may_then_replace(admin_client):
    [entry] = draft(label_policy())
    draft(label_policy(label="first"))
    page = admin_client.post(page_of(entry), {"text": label_policy(label="second"), "base": 1})
    assert "(command line) saved revision 2 while you were editing" in text_of(page)
    assert "-        message: the label first is required" in text_of(page)
    assert Revision.objects.count() == 2
    admin_client.post(page_of(entry), fields_of(page))
    assert Policy.objects.get().draft.text == label_policy(label="second")


def test_an_old_revision_can_be_brought_back(admin_client):
    [entry] = draft(label_policy())
    draft(label_policy(label="other"))
    admin_client.post(page_of(entry), fields_of(admin_client.get(page_of(entry) + "?from=1")))
    assert (Policy.objects.get().draft.number, Policy.objects.get().draft.text) == (3, label_policy())


UPLOADS = {
    "as editors save": (
        [label_policy("a").replace("\n", "\r\n").encode("utf-16"), label_policy("b").encode("utf-8-sig")],
        "2 new",
        2,
    ),
    "beside a manifest": ([f"{label_policy()}---\napiVersion: v1\nkind: Pod\n".encode()], "left out Pod", 1),
    "all or nothing": (
        [label_policy("a").encode(), MISTAKES["a misspelt field"][0].encode()],
        "1.yaml:15",
        0,
    ),
    "not text": ([b"a: \xff\xfe\xfd"], "not UTF-8", 0),
    "nothing": ([], "hold no policy", 0),
}


@pytest.mark.parametrize("files, told, stored", UPLOADS.values(), ids=list(UPLOADS))
def test_uploads(admin_client, files, told, stored):
    named = [SimpleUploadedFile(f"{index}.yaml", raw) for index, raw in enumerate(files)]
    assert told in text_of(admin_client.post("/admin/store/policy/upload/", {"files": named}, follow=True))
    assert Entry.objects.count() == stored


def test_what_a_source_manages_is_read_only_until_it_is_taken_over(admin_client):
    live(label_policy(), source="git")
    entry, edit = Policy.objects.get(), {"text": label_policy(label="other")}
    assert "Save draft" not in text_of(admin_client.get(page_of(entry)))
    assert admin_client.post(page_of(entry), edit).status_code == 403
    admin_client.post(page_of(entry, "unmanage"))
    assert admin_client.post(page_of(entry), edit).status_code == 302


def test_publishing_chosen_drafts_and_rolling_back(admin_client):
    first, _ = draft(label_policy("first"), label_policy("second"))
    admin_client.post(PUBLISH, fields_of(admin_client.get(PUBLISH, {"revision": first.draft_id})))
    assert [step.name for step in live_release(only_cluster()).steps] == ["first"]
    admin_client.post(PUBLISH, fields_of(review(admin_client)))
    assert [step.name for step in live_release(only_cluster()).steps] == ["first", "second"]
    admin_client.post("/admin/store/release/1/rollback/")
    assert (live_number(only_cluster()), [step.name for step in live_release(only_cluster()).steps]) == (
        3,
        ["first"],
    )


MEANWHILE = {
    "an edit": (lambda: draft(label_policy(label="other")), "A draft changed", 0),
    "a release": (lambda: live(label_policy("other")), "Release 1 came out", 1),
}


@pytest.mark.parametrize("happen, told, number", MEANWHILE.values(), ids=list(MEANWHILE))
def test_only_what_was_shown_is_published(admin_client, happen, told, number):
    draft(label_policy())
    shown = fields_of(review(admin_client))
    happen()
    assert (told in text_of(admin_client.post(PUBLISH, shown)), live_number(only_cluster())) == (True, number)


def test_a_policy_in_a_chain_cannot_be_deleted(admin_client):
    entry, _ = draft(label_policy(), chain({"policy": "require-team"}))
    url = page_of(entry, "delete")
    assert "names it; take it out first" in text_of(admin_client.post(url, {"post": "yes"}))
    admin_client.post(f"/admin/store/chain/{Chain.objects.get().pk}/delete/", {"post": "yes"})
    admin_client.post(url, {"post": "yes"})
    assert (Policy.objects.count(), Revision.objects.count()) == (0, 4)


def test_opening_the_publish_page_starts_one_replay(admin_client):
    first, _ = draft(label_policy("first"), label_policy("second"))
    assert "Replaying: 0%" in text_of(review(admin_client))
    waiting = text_of(review(admin_client))
    assert ("Replaying: 0%" in waiting, "Replayed at" in waiting) == (True, False)
    assert "another replay of yours" in text_of(admin_client.get(PUBLISH, {"revision": first.draft_id}))
    assert Replay.objects.count() == 1
    Replay.objects.update(created_at=timezone.now() - timedelta(hours=2))
    review(admin_client)
    assert Replay.objects.count() == 2


def test_save_and_review_leaves_out_other_peoples_drafts(admin_client):
    draft(label_policy("half-done"))
    page = admin_client.post(ADD, {"text": label_policy("mine"), "then": "publish"}, follow=True)
    assert fields_of(page)["revision"] == [str(Policy.objects.get(name="mine").draft_id)]


def test_a_rollback_undoes_only_what_was_shown(admin_client):
    live(label_policy("first"))
    url = "/admin/store/release/0/rollback/"
    shown = fields_of(admin_client.get(url))
    live(label_policy("urgent"))
    page = admin_client.post(url, shown)
    assert (
        "Release 2 came out" in text_of(page),
        "urgent" in text_of(page),
        live_number(only_cluster()),
    ) == (
        True,
        True,
        2,
    )
    admin_client.post(url, fields_of(page))
    assert live_number(only_cluster()) == 3


@pytest.mark.parametrize(
    "model, source", [("policy", label_policy()), ("chain", chain({"plugin": "AlwaysDeny"}))]
)
def test_what_was_removed_during_an_edit_can_be_brought_back(admin_client, model, source):
    [entry] = draft(source)
    url, body = f"/admin/store/{model}/{entry.pk}/change/", entry.draft.body
    typed = fields_of(admin_client.get(url))
    remove_entries([entry], author=local_access())
    page = admin_client.post(url, typed)
    assert "removed this while you were editing" in text_of(page)
    admin_client.post(url, fields_of(page))
    assert Entry.objects.get().draft.body == body


def test_an_edit_comes_back_when_a_source_has_taken_the_policy(admin_client):
    [entry] = draft(label_policy())
    live(label_policy(label="theirs"), source="git")
    page = admin_client.post(page_of(entry), {"text": label_policy(label="mine"), "base": 1})
    assert (page.status_code, Revision.objects.count()) == (403, 2)
    assert "managed by the source 'git'" in text_of(page)
    assert label_policy(label="mine") in text_of(page)


@pytest.mark.parametrize(
    "store, told", [(live, "stays in force until you publish"), (draft, "It was not live")]
)
def test_a_removal_says_whether_it_has_taken_effect(admin_client, store, told):
    store(label_policy())
    page = admin_client.post(page_of(Policy.objects.get(), "delete"), {"post": "yes"}, follow=True)
    assert (told in text_of(page), "Remove <strong>" in text_of(page)) == (True, store is live)
