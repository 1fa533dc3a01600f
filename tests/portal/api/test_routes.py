"""Every route with every role. `routes` is the table."""

import re
from contextlib import contextmanager

import pytest
from django.contrib import admin
from django.contrib.auth.models import User
from django.db import connection, transaction
from django.template.response import SimpleTemplateResponse
from django.test import Client
from django.urls import get_resolver

from tests.portal.api.paths import path_of
from tests.portal.api.rig import Caller, fill
from tests.portal.api.routes import ANYONE, API, PEOPLE, ROUTES

# What is the same for both teams is no secret of the bank's.
SHARED = {"chain", "cluster", "release"}


def patterns(found=None, prefix="", namespace=""):
    """Each by its name or, with none, its route."""
    for one in found or get_resolver().url_patterns:
        route = prefix + str(one.pattern)
        if hasattr(one, "url_patterns"):
            yield from patterns(one.url_patterns, route, one.namespace or namespace)
        else:
            yield f"{namespace}:{one.name}" if one.name else route, one


@contextmanager
def taken_back():
    """Gives the list of the statements that wrote."""
    writes = []

    def watch(execute, sql, *rest):
        if re.match(r'(INSERT INTO|UPDATE|DELETE FROM) "(?!django_session|people_token" SET "used_at)', sql):
            writes.append(sql)
        return execute(sql, *rest)

    with transaction.atomic(), connection.execute_wrapper(watch):
        yield writes
        transaction.set_rollback(True)


class Visitor:
    def __init__(self, letter, teams):
        self.teams, self.headers, self.cookies = teams, {}, Client().cookies
        if letter != "-":
            caller = teams["shop"]["owner"] if letter == "L" else Caller("visitor", *PEOPLE[letter][1:])
            self.headers = {"Authorization": f"Bearer {caller.secret}"}
            (client := Client()).force_login(User.objects.get(pk=caller.user.pk))
            self.cookies = client.cookies
        self.client = Client()

    def send(self, name, call, team):
        """Whether it was let through, what came back, and what it wrote."""
        rows = self.teams[team]
        body = call.body(team, rows) if callable(call.body) else call.body
        self.client.cookies.clear()
        if name in API:
            options = {"headers": self.headers, "content_type": "application/json"}
        else:
            options = {}
            self.client.cookies.load({key: cookie.value for key, cookie in self.cookies.items()})
        with taken_back() as writes:
            if call.prepare:
                call.prepare()
                writes.clear()
            send = getattr(self.client, call.method.lower())
            reply = send(path_of(name, rows.get(call.row)), body or {}, **options)
            content = reply.getvalue()
        # Django's admin sends people to the login or, for a row that it cannot find, to its index.
        sent_away = re.match(r"/admin/($|login/)", reply.get("Location", "")) and not writes
        # The API gets valid bodies. Most pages get an empty form, to which some reply 400.
        answered = reply.status_code < 400 or (reply.status_code == 400 and name not in API)
        through = answered and (call.people == ANYONE or not sent_away)
        return through, reply.status_code, content, writes


def test_the_table_has_every_route_and_every_method_of_the_api():
    found = dict(patterns())
    assert set(found) == set(ROUTES)
    for name, calls in API.items():
        view = found[name].callback
        methods = getattr(view, "actions", None) or [
            m for m in view.cls.http_method_names if hasattr(view.cls, m)
        ]
        assert set(methods) - {"head", "options"} <= {call.method.lower() for call in calls}, name


@pytest.mark.parametrize("letter", PEOPLE, ids=[person[0] for person in PEOPLE.values()])
def test_every_route(letter, log, monkeypatch):
    visitor = Visitor(letter, fill(log))
    limited = letter == "L"
    if not limited:  # drawing takes most of the time, and only a limited user's pages are read
        monkeypatch.setattr(SimpleTemplateResponse, "rendered_content", "")
        monkeypatch.setattr(admin.site, "each_context", lambda request: {})
    secrets = (b"bank", visitor.teams["bank"]["decision"].id.hex.encode())
    wrong = []
    for name, calls in ROUTES.items():
        for call in calls:
            through, status, content, writes = visitor.send(name, call, "shop")
            if through != (letter in call.people) or (
                not through and (writes or status not in (302, 401, 403, 404))
            ):
                wrong.append(f"{call.method} {name}: {status}, with {len(writes)} writes")
            if limited and any(secret in content for secret in secrets):
                wrong.append(f"{call.method} {name} tells of the bank")
            if limited and through and (call.row or callable(call.body)) and "<path" not in name:
                through, status, content, writes = visitor.send(name, call, "bank")
                asked = (call.body("bank", visitor.teams["bank"]) if callable(call.body) else {}).values()
                told = b"bank-" in content or (secrets[1] in content and secrets[1].decode() not in asked)
                # A form comes back with its error.
                opened = through and call.row not in SHARED and (name in API or call.row)
                if told or writes or opened:
                    wrong.append(f"{call.method} {name} reaches the bank: {status}")
    assert not wrong, "\n".join(wrong)


def test_the_lists_would_show_the_bank_to_someone_who_may_see_it(log):
    visitor = Visitor("a", fill(log))
    lists = [name for name in API if name.endswith("-list")]
    silent = [name for name in lists if b"bank" not in visitor.send(name, API[name][0], "shop")[2]]
    assert silent == ["api:chains-list", "api:clusters-list"]
