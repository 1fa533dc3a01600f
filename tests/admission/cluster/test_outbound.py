"""Calls to other hosts, against servers that these tests start."""

import socket
import ssl
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import pytest

from admission.base.errors import LookupFailed
from admission.base.limits import MAX_REPLY_BYTES, Deadline
from admission.cluster.connection import Connection
from admission.cluster.live import open_cluster
from admission.cluster.outbound import Request, Tls
from admission.cluster.queries import HttpCall
from devtools.credentials import write_credentials
from tests.support.loopback import serving


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def serve(stack):
    return lambda respond=lambda call: call.reply(), **tls: stack.enter_context(serving(respond, **tls))


@pytest.fixture
def allowing(stack):
    return lambda *hosts: stack.enter_context(closing(open_cluster(Connection(allowed_hosts=hosts))))


@pytest.fixture
def lookups(monkeypatch):
    """Every name resolves to loopback, where the test's own servers are. Gives the names asked for."""
    asked, real = [], socket.getaddrinfo
    monkeypatch.setattr(
        socket, "getaddrinfo", lambda h, *a, **k: asked.append(h) or real("127.0.0.1", *a, **k)
    )
    return asked


def failure(cluster, call, seconds=10):
    with pytest.raises(LookupFailed) as caught:
        cluster.answer(call, Deadline(seconds))
    return str(caught.value)


def test_a_call_carries_only_what_was_given_and_reuses_its_connection(serve, allowing, monkeypatch):
    server, proxy = serve(lambda call: call.reply(201, b'{"a": 1}', **{"Set-Cookie": "a=b"})), serve()
    monkeypatch.setenv("http_proxy", proxy.url)
    cluster = allowing(server.place)
    call = HttpCall(f"{server.url}/x?y=1", "POST", (("X-Team", "shop"), ("Host", "other")), '{"b": 2}')
    assert [cluster.answer(call, Deadline()) for _ in range(2)] == [{"status": 201, "body": {"a": 1}}] * 2
    method, path, headers, body, client = server.calls[1]
    assert (method, path, body, client, proxy.calls) == (
        "POST",
        "/x?y=1",
        b'{"b": 2}',
        server.calls[0][4],
        [],
    )
    assert {name.lower(): value for name, value in headers.items()} == {
        "host": server.place,
        "user-agent": "gatehouse",
        "x-team": "shop",
        "content-type": "application/json",
        "content-length": "8",
    }


def test_calls_that_start_together_share_one_pool(serve, allowing, monkeypatch):
    server, made, real = serve(), [], ssl.create_default_context
    monkeypatch.setattr(ssl, "create_default_context", lambda **given: made.append(given) or real(**given))
    cluster, together = allowing(server.place), threading.Barrier(4)

    def call(_):
        together.wait()
        return cluster.answer(HttpCall(server.url), Deadline(30))["status"]

    with ThreadPoolExecutor(4) as threads:
        assert (list(threads.map(call, range(4))), len(made)) == ([200] * 4, 1)


def test_a_host_that_is_not_allowed_is_not_called(serve, allowing):
    server = serve()
    expected = f"the host {server.place} may not be called; allow it with --allow-host {server.place}"
    assert (failure(allowing("api.example"), HttpCall(server.url)), server.calls) == (expected, [])


def test_the_resolved_address_is_checked_and_then_used(serve, allowing, lookups):
    server = serve()
    call = HttpCall(f"http://prices.test:{server.server_port}")
    assert "resolves to 127.0.0.1, which may not be called" in failure(allowing("prices.test"), call)
    assert server.calls == []
    lookups.clear()
    assert allowing("prices.test", server.place).answer(call, Deadline())["status"] == 200
    assert lookups == ["prices.test", "127.0.0.1"]


def test_each_redirect_is_checked_and_loses_the_credentials(serve, allowing):
    second = serve()
    first = serve(lambda call: call.reply(307, Location=second.url if call.path == "/b" else "/b"))
    call = HttpCall(first.url, "POST", (("Authorization", "Bearer t"), ("X-Key", "k")), "[]")
    assert f"the host {second.place} may not be called" in failure(allowing(first.place), call)
    assert second.calls == []
    allowing(first.place, second.place).answer(call, Deadline())
    [(method, _, headers, body, _)] = second.calls
    assert (method, body, headers["Authorization"], headers["X-Key"]) == ("POST", b"[]", None, None)
    assert first.calls[-1][2]["Authorization"] == "Bearer t"


def test_a_service_cannot_redirect_into_another_namespace(serve, allowing, lookups):
    second = serve()
    first = serve(lambda call: call.reply(302, Location=f"http://ledger.bank.svc:{second.server_port}"))
    call = HttpCall(f"http://prices.shop.svc:{first.server_port}")
    expected = "prices.shop.svc redirects to a Service in another namespace"
    assert (failure(allowing("*.svc", "127.0.0.1"), call), second.calls) == (expected, [])


def trickle(call):
    call.wfile.write(b"HTTP/1.1 200 OK\r\nX-Slow: ")
    while not threading.Event().wait(0.02):
        call.wfile.write(b"a")


REPLIES = {  # name: (reply, seconds, error)
    "not JSON": (lambda c: c.reply(body=b"private"), 10, "the reply of 127.0.0.1 is not JSON"),
    "not HTTP": (lambda c: c.wfile.write(b"private\r\n\r\n"), 10, "the reply is cut short or is not HTTP"),
    "too large": (lambda c: c.reply(body=b" " * (MAX_REPLY_BYTES + 1)), 30, "the limit of 16,777,216 bytes"),
    "too deep": (lambda c: c.reply(body=b"[" * 300 + b"]" * 300), 10, "the limit of 256 levels"),
    "a loop": (lambda c: c.reply(302, Location="/"), 10, "the limit of 5 redirects"),
    "to a file": (lambda c: c.reply(302, Location="file:///private"), 10, "is no http or https URL"),
    "trickles for ever": (trickle, 0.3, "no whole reply within the time limit of 0.3 s"),
}


@pytest.mark.parametrize("reply, seconds, error", REPLIES.values(), ids=list(REPLIES))
def test_a_bad_reply_is_an_error_that_does_not_quote_it(serve, allowing, reply, seconds, error):
    server = serve(reply)
    text = failure(allowing(server.place), HttpCall(f"{server.url}/private"), seconds)
    assert text.endswith(error)
    assert "private" not in text


def test_an_error_status_is_an_answer(serve, allowing):
    server = serve(lambda call: call.reply(503, b"<html>"))
    assert allowing(server.place).answer(HttpCall(server.url), Deadline()) == {"status": 503, "body": None}


def test_a_header_stays_one_header(serve, allowing):
    server = serve()
    call = HttpCall(server.url, headers=(("X-Name", "a\r\nX-Admin: yes"),))
    assert "a character that HTTP does not allow" in failure(allowing(server.place), call)
    assert server.calls == []


def test_tls(serve, allowing, tmp_path):
    write_credentials(tmp_path, "https://127.0.0.1")
    certificate, key = (tmp_path / "tls.crt").read_text(), (tmp_path / "tls.key").read_text()
    server = serve(tls_folder=tmp_path)
    strict = serve(tls_folder=tmp_path, client_ca=tmp_path / "tls.crt")
    cluster = allowing(server.place, strict.place)
    assert "certificate verify failed" in failure(cluster, HttpCall(server.url))
    assert (
        failure(cluster, HttpCall(server.url, ca_bundle="junk")) == "the CA bundle holds no PEM certificate"
    )
    assert cluster.answer(HttpCall(server.url, ca_bundle=certificate), Deadline())["status"] == 200
    assert "failed" in failure(cluster, HttpCall(strict.url, ca_bundle=certificate))
    request = Request(strict.url, tls=Tls(certificate, certificate, key))
    assert cluster.outbound.request(request, Deadline()).status == 200
