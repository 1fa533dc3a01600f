"""A form that is sent twice acts once."""

from datetime import timedelta

import pytest
from django.utils import timezone

from portal.people.models import SentForm, Token
from portal.store.models import Revision
from tests.portal.ui.rig import draft, text_of
from tests.support.policies import label_policy

TOKENS = "/admin/people/token/add/"
TOKEN = {"name": "laptop", "days": 7, "form-id": "one"}

SECOND_SENDINGS = {
    "the same": ({}, 1),
    "with a renewed CSRF token": ({"csrfmiddlewaretoken": "new"}, 1),
    "from the page opened anew": ({"form-id": "two"}, 2),
    "with other text": ({"name": "desktop"}, 2),
}


@pytest.mark.parametrize("fields, tokens", SECOND_SENDINGS.values(), ids=list(SECOND_SENDINGS))
def test_a_second_sending(author, fields, tokens):
    author.post(TOKENS, TOKEN)
    second = text_of(author.post(TOKENS, TOKEN | fields, follow=True))
    assert (Token.objects.count(), "It counted once" in second) == (tokens, tokens == 1)


def test_a_second_save_is_no_conflict_with_oneself(author):
    [entry] = draft(label_policy())
    edit = {"text": label_policy(label="owner"), "base": 1, "form-id": "one"}
    first, second = (author.post(f"/admin/store/policy/{entry.pk}/change/", edit) for _ in range(2))
    assert (second.status_code, second.url, Revision.objects.count()) == (302, first.url, 2)


def test_a_refused_form_is_answered_again(author):
    replies = [text_of(author.post(TOKENS, TOKEN | {"days": 0})) for _ in range(2)]
    assert ["from 1 to 366 days" in reply for reply in replies] == [True, True]


def test_a_second_sending_waits_for_the_first(author, monkeypatch):
    author.post(TOKENS, TOKEN)
    SentForm.objects.update(led_to="")
    monkeypatch.setattr("time.sleep", lambda _: SentForm.objects.update(led_to="/admin/"))
    assert (author.post(TOKENS, TOKEN).url, Token.objects.count()) == ("/admin/", 1)


def test_a_sending_whose_process_died_holds_up_no_other(author):
    author.post(TOKENS, TOKEN)
    Token.objects.all().delete()
    SentForm.objects.update(led_to="", at=timezone.now() - timedelta(minutes=2))
    assert "Copy the token now" in text_of(author.post(TOKENS, TOKEN))
