"""Which drafts are ticked, discarding one, and what the list of releases says."""

import re

import pytest
from django.contrib.auth.models import User

from admission.base.errors import Invalid
from admission.rule import Mode
from portal.clusters.models import only_cluster
from portal.people.models import Notification
from portal.people.users import delete_user
from portal.store import approvals, holds, publishing
from portal.store.authorship import authors_of
from portal.store.drafts import discard_draft, remove_entries
from portal.store.models import Entry
from tests.portal.store.rig import (
    ADMIN,
    APPROVER,
    AUTHOR,
    GIT,
    LOCAL,
    TENANT,
    namespaced,
    proposal,
    publish,
    store,
)
from tests.portal.ui.rig import PUBLISH, fields_of, text_of
from tests.support.clusters import context
from tests.support.engine import chain
from tests.support.policies import label_policy


def ticked(client):
    chosen = fields_of(client.get(PUBLISH)).get("revision", [])
    return [entry.name for entry in Entry.objects.filter(draft__in=chosen)]


def entry(name="require-team"):
    return Entry.objects.get(name=name)


def test_only_own_drafts_are_ticked(author):
    store(APPROVER, label_policy("theirs"))
    assert ticked(author) == []
    store(AUTHOR, label_policy("mine"))
    assert ticked(author) == ["mine"]


def test_save_and_review_with_no_change_ticks_nothing(author):
    store(LOCAL, label_policy(), publish=True)
    store(APPROVER, label_policy("theirs"))
    fields = {"text": label_policy(), "then": "publish"}
    page = author.post(f"/admin/store/policy/{entry().pk}/change/", fields, follow=True)
    assert ("Add <strong>ClusterPolicy/theirs" in text_of(page), "revision" in fields_of(page)) == (
        True,
        False,
    )


def test_a_deleted_namesakes_draft_is_not_ticked(login):
    login("author", "author")
    store(AUTHOR, label_policy())
    delete_user(User.objects.get(), by=LOCAL)
    assert ticked(login("author", "author")) == []


CHANGES = {
    "an addition": lambda: store(AUTHOR, label_policy("new")),
    "an edit": lambda: store(AUTHOR, label_policy(label="owner")),
    "a mode": lambda: store(AUTHOR, label_policy(), mode=Mode.WARN),
    "a removal": lambda: remove_entries([entry()], author=AUTHOR),
}


@pytest.mark.parametrize("change", CHANGES.values(), ids=list(CHANGES))
def test_a_rolled_back_change_is_not_ticked_and_can_be_discarded(author, change):
    store(LOCAL, label_policy(), mode=Mode.AUDIT, publish=True)
    change()
    assert len(ticked(author)) == 1
    publish(AUTHOR)
    publishing.roll_back(context(), 1, author=APPROVER)
    assert (ticked(author), "rolled back" in text_of(author.get(PUBLISH))) == ([], True)
    [left] = publishing.unpublished()
    author.post(f"{PUBLISH}discard/{left.after.pk}/")
    assert publishing.unpublished() == []


def test_a_discarded_drafts_writer_is_told_and_is_no_author_of_the_next(author):
    store(LOCAL, label_policy(), publish=True)
    store(AUTHOR, label_policy(label="owner"))
    discard_draft(entry().draft, author=APPROVER)
    assert Notification.objects.get().text == "approver discarded your draft of ClusterPolicy/require-team."
    store(ADMIN, label_policy(label="cost"))
    assert authors_of(publishing.unpublished()[0]) == ["admin"]


KEPT = {
    "edited meanwhile": (lambda: store(APPROVER, label_policy(label="owner")), AUTHOR, "changed meanwhile"),
    "a source's": (lambda: store(GIT, label_policy()), AUTHOR, "managed by the source"),
    "named by a chain": (lambda: store(AUTHOR, chain({"policy": "require-team"})), AUTHOR, "require-team"),
    "beyond one's namespaces": (lambda: None, TENANT, "may not write"),
}


@pytest.mark.parametrize("happen, who, why", KEPT.values(), ids=list(KEPT))
def test_a_draft_that_is_not_discarded(happen, who, why):
    store(AUTHOR, label_policy())
    seen = entry().draft
    happen()
    with pytest.raises(Invalid, match=why):
        discard_draft(seen, author=who)
    assert not entry().draft.removed


def test_each_row_says_what_changed_and_whose_change_it_is(login):
    store(LOCAL, label_policy(), namespaced("bank"), publish=True)
    store(AUTHOR, label_policy(), mode=Mode.WARN)
    remove_entries([entry("own")], author=ADMIN)
    approvals.approve(approvals.request_approval(proposal(), by=AUTHOR), by=APPROVER)
    publish(APPROVER)
    holds.lower_mode(only_cluster(), "require-team", Mode.OFF, by=ADMIN)
    page = (viewer := login("dev", "viewer")).get("/admin/store/release/")
    assert [(row.lines, row.people) for row in page.context["rows"]] == [
        (["Held ClusterPolicy.kyverno.io/require-team at off"], [("Held by", "admin")]),
        (
            ["Removed Policy/bank/own", "Changed ClusterPolicy/require-team, mode warn"],
            [("Written by", "admin, author"), ("Approved by", "approver"), ("Published by", "approver")],
        ),
        (
            ["Added Policy/bank/own", "Added ClusterPolicy/require-team"],
            [("Imported on the server by", LOCAL.name)],
        ),
    ]
    assert "Emergency" not in text_of(viewer.get("/admin/store/release/1/change/"))
    limited = text_of(login("tenant", "viewer", "shop").get("/admin/store/release/"))
    assert re.findall("bank|approver|Changed ClusterPolicy", limited) == ["Changed ClusterPolicy"]
