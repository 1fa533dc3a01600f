"""Users, tokens and their pages."""

import re
from dataclasses import replace

import pytest
from django.contrib.auth.models import User
from django.core.management import call_command
from django.utils import timezone
from rest_framework.exceptions import AuthenticationFailed

from admission.base.errors import Invalid
from portal.people import tokens
from portal.people.access import Access, access_of, local_access
from portal.people.authentication import TokenAuthentication
from portal.people.models import ChangeRecord, Token
from portal.people.users import delete_user, save_user
from portal.reports.models import Report
from portal.visibility import visible_rows
from tests.support.people import PASSWORD, user

FORM = {
    "username": "dev",
    "role": "author",
    "namespaces": "shop, lab",
    "new_password": PASSWORD,
    "is_active": "on",
}


@pytest.fixture
def bearer(rf):
    def access(secret):
        request = rf.get("/", headers={"Authorization": f"Bearer {secret}"})
        return access_of(TokenAuthentication().authenticate(request)[0])

    return access


def test_a_users_life_is_recorded_and_outlasts_the_user(admin_client):
    admin_client.post("/admin/auth/user/add/", FORM)
    dev = User.objects.get(username="dev")
    assert (access_of(dev), dev.check_password(PASSWORD)) == (Access("dev", "author", {"shop", "lab"}), True)
    tokens.make_token(dev, "laptop", by=local_access())
    admin_client.post(f"/admin/auth/user/{dev.pk}/change/", FORM | {"role": "approver", "new_password": ""})
    assert User.objects.get(username="dev").check_password(PASSWORD)
    admin_client.post(f"/admin/auth/user/{dev.pk}/delete/", {"post": "yes"})
    removed, changed, added = ChangeRecord.objects.filter(name="dev")
    assert [str(one) for one in (added, changed, removed)] == [
        f"admin {x} user dev" for x in ("added", "changed", "removed")
    ]
    page = admin_client.get(f"/admin/people/changerecord/{changed.pk}/change/").text
    assert ("-role: author" in page, "+role: approver" in page) == (True, True)
    assert "password: set" in added.after
    assert dev.password not in added.after


BAD_USERS = {
    "a limited administrator": ({"role": "administrator"}, "cannot be limited"),
    "a wildcard": ({"namespaces": "team-*"}, "with no wildcard"),
    "a short password": ({"new_password": "short"}, "at least 12"),
    "a taken name": ({"username": "admin"}, "already exists"),
    "a name taken in another case": ({"username": "Admin"}, "differs by more than case"),
}


@pytest.mark.parametrize("fields, why", BAD_USERS.values(), ids=list(BAD_USERS))
def test_a_bad_user_is_refused(admin_client, fields, why):
    assert why in admin_client.post("/admin/auth/user/add/", FORM | fields).text
    assert User.objects.count() == 1


def test_an_administrator_keeps_their_own_access(admin_client, admin_user):
    assert "your own access" in admin_client.post(f"/admin/auth/user/{admin_user.pk}/change/", FORM).text
    assert admin_client.post(f"/admin/auth/user/{admin_user.pk}/delete/", {"post": "yes"}).status_code == 403


def test_changes_by_other_routes_are_recorded(client):
    call_command("createsuperuser", username="root", email="", interactive=False)
    assert (ChangeRecord.objects.get().name, access_of(User.objects.get()).role) == ("root", "administrator")
    call_command("user", "root", "viewer", "shop,lab")
    assert access_of(User.objects.get()) == Access("root", "viewer", {"shop", "lab"})
    client.force_login(user("dev", "viewer"))
    new = dict.fromkeys(("new_password1", "new_password2"), "another long password")
    client.post("/admin/password_change/", {"old_password": PASSWORD, **new})
    assert str(ChangeRecord.objects.first()) == "dev changed user dev"


def test_a_token_is_shown_once_and_acts_as_its_user(client, bearer):
    client.force_login(user("dev", "author", "shop"))
    other = user("ops", "administrator")
    theirs, _ = tokens.make_token(other, "not yours", by=local_access())
    beyond = {"user": other.pk, "source": "git", "reviewed": "on"}
    page = client.post("/admin/people/token/add/", {"name": "laptop", "days": 7, **beyond})
    secret = re.search(r"gatehouse_[-\w]{43}", page.text)[0]
    assert bearer(secret) == Access("dev", "author", {"shop"}, token="laptop")
    assert secret not in str([*Token.objects.values(), *ChangeRecord.objects.values()])
    listed = client.get("/admin/people/token/").text
    assert ("laptop" in listed, "not yours" in listed) == (True, False)
    for token in Token.objects.all():
        client.post(f"/admin/people/token/{token.pk}/delete/", {"post": "yes"})
    assert (list(Token.objects.all()), str(ChangeRecord.objects.first())) == (
        [theirs],
        "dev removed token laptop (dev)",
    )


def test_the_command_makes_a_token_for_a_reviewed_source(bearer):
    user("ci", "author")
    secret = call_command("token", "ci", "--name=deploy", "--source=git", "--reviewed")
    assert bearer(secret) == Access("ci", "author", token="deploy", source="git", reviewed=True)


ENDINGS = {
    "expired": lambda: Token.objects.update(expires_at=timezone.now()),
    "revoked": lambda: tokens.revoke(Token.objects.get(), by=local_access()),
    "switched off": lambda: User.objects.update(is_active=False),
}


@pytest.mark.parametrize("why, end", ENDINGS.items(), ids=list(ENDINGS))
def test_a_token_that_has_ended(bearer, why, end):
    _, secret = tokens.make_token(user("dev", "viewer"), "laptop", by=local_access())
    end()
    with pytest.raises(AuthenticationFailed, match=why):
        bearer(secret)


BAD_TOKENS = {
    "a source": ({}, {"source": "git"}, "role administrator"),
    "another user": ({"name": "ops"}, {}, "role administrator"),
    "from a token": ({"token": "laptop"}, {}, "a token cannot make"),
    "no end": ({}, {"days": 0}, "from 1 to 366 days"),
    "reviewed with no source": ({"role": "administrator"}, {"reviewed": True}, "only a source"),
}


@pytest.mark.parametrize("maker, fields, why", BAD_TOKENS.values(), ids=list(BAD_TOKENS))
def test_a_token_that_is_refused(maker, fields, why):
    dev = user("dev", "approver")
    with pytest.raises(Invalid, match=why):
        tokens.make_token(dev, "new", by=replace(access_of(dev), **maker), **fields)


def test_no_route_adds_a_name_that_differs_only_by_case():
    call_command("user", "émile", "viewer")
    with pytest.raises(Invalid, match="'émile' exists already"):
        call_command("user", "Émile", "viewer")
    with pytest.raises(Invalid, match="'émile' exists already"):
        call_command("createsuperuser", username="ÉMILE", email="", interactive=False)


def test_a_new_user_inherits_no_report_of_a_deleted_namesake():
    first = user("dev", "viewer", "shop")
    Report.objects.create(requested_by="dev", namespaces=["shop"])
    assert visible_rows(access_of(first), Report).count() == 1
    delete_user(first, by=local_access())
    assert visible_rows(access_of(user("dev", "viewer", "shop")), Report).count() == 0
    assert Report.objects.get().requested_by == "dev (deleted)"


def test_switching_off_ends_logins_and_tokens_for_good(client, admin_client):
    client.force_login(dev := user("dev", "viewer"))
    tokens.make_token(dev, "laptop", by=local_access())
    save_user(dev, "author", by=local_access())
    assert (client.get("/admin/").status_code, dev.tokens.count()) == (200, 1)
    for dev.is_active in (False, True):
        save_user(dev, "author", by=local_access())
    assert (client.get("/admin/").status_code, dev.tokens.count()) == (302, 0)
    assert admin_client.get("/admin/").status_code == 200
