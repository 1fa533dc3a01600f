"""Passwords, lock-out and the headers of every page."""

import re
import subprocess
import sys
from datetime import timedelta

import pytest
from axes.models import AccessAttempt
from django.core.management import call_command
from django.utils import timezone

from devtools.environment import clean_environment
from devtools.process import free_port
from portal.people.models import ChangeRecord
from tests.portal.people.rig import log_in
from tests.support.people import PASSWORD, user


def lock(name, forwarded=""):
    assert [log_in(name, "wrong", forwarded) for _ in range(5)] == [200, 200, 200, 200, 429]


def test_five_failures_lock_that_user_alone_and_for_a_while():
    user("dev", "viewer"), user("ops", "viewer")
    lock("dev")
    assert (log_in("dev"), log_in("ops")) == (429, 302)
    AccessAttempt.objects.update(attempt_time=timezone.now() - timedelta(minutes=16))
    assert log_in("dev") == 302


PROXIES = {  # proxies, the header while failing, the header later, the status later
    "no proxy: the header means nothing": (0, "192.0.2.1", "192.0.2.2", 429),
    "another client of the proxy": (1, "192.0.2.1", "192.0.2.2", 302),
    "what the client put in front": (1, "192.0.2.7, 192.0.2.1", "192.0.2.8, 192.0.2.1", 429),
    "two proxies": (2, "192.0.2.1, 10.0.0.1", "192.0.2.1, 10.0.0.2", 429),
    "a proxy that says nothing": (1, "", "nonsense", 429),
}


@pytest.mark.parametrize("count, first, later, status", PROXIES.values(), ids=list(PROXIES))
def test_the_address_behind_a_proxy(settings, count, first, later, status):
    settings.PROXY_COUNT = count
    user("dev", "viewer")
    lock("dev", first)
    assert log_in("dev", forwarded=later) == status


@pytest.mark.parametrize("route", ["page", "command"])
def test_unlocking(admin_client, route):
    dev = user("dev", "viewer")
    lock("dev")
    assert b"locked out" in admin_client.get("/admin/auth/user/").content
    if route == "page":
        admin_client.post("/admin/auth/user/", {"action": "unlock", "_selected_action": dev.pk})
    else:
        call_command("unlock", "dev")
    assert (log_in("dev"), ChangeRecord.objects.first().action) == (302, "unlocked")


def test_a_user_with_no_role_cannot_log_in():
    user("dev", "")
    assert log_in("dev") == 200


@pytest.mark.parametrize("path", ["signup", "login", "password/reset", "3rdparty/signup", "oidc/sso/login"])
def test_nobody_signs_up(client, path):
    assert client.post(f"/accounts/{path}/").status_code == 404


def test_the_policy_allows_no_inline_script_and_the_login_has_none(client):
    page = client.get("/admin/login/")
    assert "script-src 'self' 'unsafe-eval'" in page["Content-Security-Policy"].split("; ")
    assert not re.search(rb"<script(?![^>]* src=)", page.content)


CLEAN = "System check identified no issues (0 silenced)."
CHECKED = {
    "the default": ("", 0, CLEAN),
    "https": ("https://gatehouse.example.com", 0, CLEAN),
    "plain HTTP on the network": ("http://gatehouse.example.com", 1, "Set GATEHOUSE_PORTAL_URL=https://"),
}


@pytest.mark.parametrize("url, status, told", CHECKED.values(), ids=list(CHECKED))
def test_production_settings_pass_djangos_checks(tmp_path, url, status, told):
    command = [sys.executable, "-m", "portal", "manage", "check", "--deploy", "--fail-level", "WARNING"]
    database = f"postgres://gatehouse@127.0.0.1:{free_port()}/away"
    env = clean_environment(GATEHOUSE_PORTAL_URL=url, DATABASE_URL=database)
    result = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
    assert (result.returncode, told in result.stdout + result.stderr) == (status, True), result.stderr


WAYS_IN = {  # host, what a proxy reports: status, whether the request is secure, whether its cookies are
    "plain, through a proxy": ("testserver", "http", 301, False, []),
    "TLS, through a proxy": ("testserver", "https", 200, True, [True]),
    "a proxy that reports nothing": ("testserver", "", 200, False, [True]),
    "a port-forward": ("localhost:8000", "", 200, False, [False]),
    "a plain proxy on this machine": ("[::1]:8000", "http", 200, False, [False]),
    "a TLS proxy that rewrites the host": ("127.0.0.1:8000", "https", 200, True, [True]),
}


@pytest.mark.parametrize("host, reported, status, secure, cookies", WAYS_IN.values(), ids=list(WAYS_IN))
def test_only_loopback_does_without_tls(client, host, reported, status, secure, cookies):
    headers = {"Host": host} | ({"X-Forwarded-Proto": reported} if reported else {})
    reply = client.get("/admin/login/", headers=headers)
    assert (reply.status_code, reply.wsgi_request.is_secure()) == (status, secure)
    assert [bool(cookie["secure"]) for cookie in reply.cookies.values()] == cookies


@pytest.mark.parametrize(
    "origin, secure", [("https://gatehouse.example.com", True), ("http://127.0.0.1", False)]
)
def test_a_login_through_a_proxy_that_hides_both_host_and_protocol(client, origin, secure):
    user("dev", "viewer")
    fields = {"username": "dev", "password": PASSWORD}
    reply = client.post("/admin/login/", fields, headers={"Host": "127.0.0.1", "Origin": origin})
    assert bool(reply.cookies["sessionid"]["secure"]) == secure
