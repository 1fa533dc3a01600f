"""Editing, publishing and rolling back through the admin's forms."""

import html

import pytest

from portal.people.access import local_access
from portal.people.models import Profile
from portal.store.drafts import save_documents
from portal.store.models import Chain, Entry, Policy, Revision
from portal.store.releases import live_number, live_release
from tests.support.engine import chain, documents
from tests.support.policies import label_policy


def text_of(response):
    return html.unescape(response.content.decode())


def steps_form(*rows, initial=0, **fields):
    data = {"name": "default", "steps-TOTAL_FORMS": len(rows), "steps-INITIAL_FORMS": initial, **fields}
    return data | {f"steps-{i}-{key}": value for i, row in enumerate(rows) for key, value in row.items()}


def publish_all(client):
    drafts = Entry.objects.values_list("draft", flat=True)
    return client.post("/admin/store/release/publish/", {"revision": list(drafts)}, follow=True)


def test_every_save_is_a_revision_and_a_browsers_line_ends_are_no_change(admin_client):
    admin_client.post("/admin/store/policy/add/", {"text": label_policy()})
    url = f"/admin/store/policy/{Policy.objects.get().pk}/change/"
    admin_client.post(url, {"text": label_policy().replace("\n", "\r\n"), "base": 1})
    admin_client.post(url, {"text": label_policy(), "mode": "warn", "namespace_modes": "lab: off", "base": 1})
    assert list(Revision.objects.values_list("number", "author", "settings")) == [
        (2, "admin", {"mode": "warn", "namespaceModes": {"lab": "off"}}),
        (1, "admin", {}),
    ]


MISTAKES = {
    "a misspelt field": (label_policy().replace("message", "mesage"), ("line 15", "did you mean 'message'?")),
    "bad YAML": (label_policy().replace("[Pod]", "[Pod"), ("not valid YAML",)),
    "two documents": (f"{label_policy('a')}---\n{label_policy('b')}", ("holds 2 documents",)),
    "a name in use": (label_policy("taken"), ("exists already",)),
    "no policy": ("apiVersion: v1\nkind: Pod\nmetadata: {name: a}", ("line 2", "not supported")),
}


@pytest.mark.parametrize("text, parts", MISTAKES.values(), ids=list(MISTAKES))
def test_a_mistake_is_refused_and_the_text_is_kept(admin_client, text, parts):
    save_documents(documents(label_policy("taken")), author=local_access())
    page = text_of(admin_client.post("/admin/store/policy/add/", {"text": text}))
    assert [part for part in (*parts, text) if part not in page] == []
    assert Revision.objects.count() == 1


def test_the_second_of_two_authors_gets_a_conflict(admin_client):
    save_documents(documents(label_policy()), author=local_access())
    save_documents(documents(label_policy(label="first")), author=local_access())
    url = f"/admin/store/policy/{Policy.objects.get().pk}/change/"
    page = text_of(admin_client.post(url, {"text": label_policy(label="second"), "base": 1}))
    assert "(command line) saved revision 2 while you were editing" in page
    assert "the label second is required" in page
    assert Revision.objects.count() == 2


def test_ordering_a_chain_publishing_and_rolling_back(admin_client):
    save_documents(documents(label_policy()), author=local_access())
    rows = {"plugin": "DenyIngresses", "config": "ignoredNamespaces: [lab]"}, {"policy": "require-team"}
    admin_client.post("/admin/store/chain/add/", steps_form(*rows))
    assert "Published release 1" in text_of(publish_all(admin_client))

    first, second = Chain.objects.get().steps.all()
    rows = (
        rows[0] | {"id": first.pk, "position": 5},
        rows[1] | {"id": second.pk, "position": 2, "mode": "warn"},
    )
    admin_client.post(f"/admin/store/chain/{first.chain_id}/change/", steps_form(*rows, initial=2, base=1))
    admin_client.post("/admin/store/release/publish/", {"revision": Chain.objects.get().draft_id})
    assert [(s.name, s.strictness.mode) for s in live_release().steps] == [
        ("require-team", "warn"),
        ("DenyIngresses", None),
    ]

    admin_client.post("/admin/store/release/1/rollback/")
    assert (live_number(), [s.name for s in live_release().steps]) == (3, ["DenyIngresses", "require-team"])


def test_a_bad_step_is_refused(admin_client):
    form = steps_form({"plugin": "DenyIngresses", "config": "ignoredNamespace: [lab]"})
    assert "did you mean 'ignoredNamespaces'?" in text_of(admin_client.post("/admin/store/chain/add/", form))
    assert not Entry.objects.exists()


def test_a_draft_that_changed_after_it_was_shown_is_not_published(admin_client):
    [entry] = save_documents(documents(label_policy()), author=local_access()).entries
    save_documents(documents(label_policy(label="other")), author=local_access())
    page = admin_client.post("/admin/store/release/publish/", {"revision": entry.draft_id})
    assert ("A draft changed" in text_of(page), live_number()) == (True, 0)


def test_a_policy_in_a_chain_cannot_be_deleted(admin_client):
    save_documents(documents(label_policy(), chain({"policy": "require-team"})), author=local_access())
    url = f"/admin/store/policy/{Policy.objects.get().pk}/delete/"
    assert "names it; take it out first" in text_of(admin_client.post(url, {"post": "yes"}))
    admin_client.post(f"/admin/store/chain/{Chain.objects.get().pk}/delete/", {"post": "yes"})
    admin_client.post(url, {"post": "yes"})
    assert (Policy.objects.count(), Revision.objects.count()) == (0, 4)


def test_pages_show_users_text_as_text(admin_client):
    save_documents(documents(label_policy() + "# <script>x</script>\n", chain()), author=local_access())
    pages = ["release/publish/", "policy/", "chain/", "revision/", f"chain/{Chain.objects.get().pk}/change/"]
    pages += [f"policy/{Policy.objects.get().pk}/{page}/" for page in ("change", "history")]
    pages += [f"revision/{Policy.objects.get().draft_id}/change/"]
    responses = [admin_client.get(f"/admin/store/{page}", follow=True) for page in pages]
    publish_all(admin_client)
    responses += [
        admin_client.get(f"/admin/store/release/{page}") for page in ("", "1/change/", "0/rollback/")
    ]
    assert {(r.status_code, b"<script>x" in r.content) for r in responses} == {(200, False)}


def test_publishing_needs_the_permission(client, django_user_model):
    user = django_user_model.objects.create_user("reader", is_staff=True)
    Profile.objects.create(user=user, role="viewer")
    client.force_login(user)
    assert [client.post(f"/admin/store/release/{p}/").status_code for p in ("publish", "0/rollback")] == [
        403,
        403,
    ]
