"""A registry's tokens end, and its blobs may lie on any public host. All servers here are on loopback."""

from types import SimpleNamespace

import orjson
import pytest

from admission.cluster import hosts
from admission.images import registry as client
from devtools.credentials import write_credentials
from tests.admission.images.authority import b64
from tests.admission.images.support import by_key, classic, running, submit, verdict
from tests.support.engine import release_of


@pytest.fixture
def check(shop):
    release = release_of(classic(by_key(shop.key), useCache=False))
    return lambda cluster, server, form="tag": verdict(
        submit(release, running(f"{server.place}/{form}:signed"), cluster)
    )


@pytest.fixture
def with_tokens(gate):
    """A registry that takes the tokens in its `good`, and answers others with no challenge."""

    def start(refusal, part="", **reply):
        def guard(call):
            if call.path.startswith("/token"):
                server.issued += 1
                server.good.add(f"Bearer t{server.issued}")
                return 200, orjson.dumps({"token": f"t{server.issued}", **reply}), {}
            if (token := call.headers["Authorization"]) in server.good or (token and part not in call.path):
                return None
            server.refused += bool(token)
            if token and refusal != 401:
                return refusal, b"{}", {}
            return 401, b"", {"WWW-Authenticate": 'Bearer realm="/token"'}

        server = gate(guard)
        server.good, server.issued, server.refused = set(), 0, 0
        return server

    return start


@pytest.mark.parametrize("refusal", [400, 401, 403])
@pytest.mark.parametrize("part", ["", "referrers", "blobs"])
def test_a_token_that_is_refused_is_replaced(check, cluster, with_tokens, refusal, part):
    server = with_tokens(refusal, part)
    assert check(cluster, server, "bundle") == "pass"
    server.good.clear()
    assert (check(cluster, server, "bundle"), server.issued, server.refused) == ("pass", 2, 1)


LIFETIMES = [
    ({"expires_in": 300}, 300),
    ({}, 60),
    ({"expires_in": "soon"}, 60),
    ({"expires_in": 10**12}, 3600),
]


@pytest.mark.parametrize("reply, seconds", LIFETIMES)
def test_a_token_is_kept_for_its_lifetime(check, cluster, with_tokens, monkeypatch, reply, seconds):
    clock = SimpleNamespace(now=0, monotonic=lambda: clock.now)
    monkeypatch.setattr(client, "time", clock, raising=False)
    server = with_tokens(500, **reply)
    assert [check(cluster, server) for clock.now in (0, seconds * 0.8)] == ["pass", "pass"]
    assert server.issued == 1
    clock.now = seconds
    server.good.clear()
    assert (check(cluster, server), server.issued, server.refused) == ("pass", 2, 0)


def test_a_new_token_that_is_refused_is_an_error(check, cluster, with_tokens):
    server = with_tokens(400)
    assert check(cluster, server) == "pass"
    respond, server.issued = server.respond, 0
    server.respond = lambda call: (server.good.clear(), respond(call))
    assert check(cluster, server).endswith("answered with the status 400")
    assert server.issued == 1


ADDRESSES = {
    True: "8.8.8.8 2600:9000::1 ::ffff:8.8.8.8 64:ff9b::808:808",
    False: "127.0.0.1 ::1 0.0.0.0 :: 10.96.0.1 172.16.0.1 192.168.0.1 100.64.0.1 198.18.0.1 240.0.0.1 192.0.0.192 "
    "169.254.169.254 168.63.129.16 224.0.0.1 255.255.255.255 fd00::1 fe80::1%eth0 fec0::1 ff0e::1 ::10.0.0.1 "
    "::ffff:10.0.0.1 64:ff9b::a00:1 64:ff9b:1::a00:1 2002:a00:1::1 2001::1",
}


@pytest.mark.parametrize("is_public", ADDRESSES)
def test_public_addresses(is_public):
    assert [one for one in ADDRESSES[is_public].split() if hosts.is_public(one) is not is_public] == []


@pytest.fixture
def loopback_is_public(monkeypatch):
    monkeypatch.setattr(hosts, "is_public", lambda address: address == "127.0.0.1", raising=False)


@pytest.fixture
def sending(gate, connect, tmp_path):
    """A registry with a login, which alone is allowed, and redirects some calls to a storage host."""
    write_credentials(tmp_path, "")

    def start(part="blobs", intercept=lambda call: None, tls=True, also_allowed=(), userinfo=""):
        storage = gate(intercept, tls_folder=tmp_path if tls else None)

        def redirect(call):
            if not call.headers["Authorization"]:
                return 401, b"", {"WWW-Authenticate": "Basic"}
            location = storage.url.replace("//", f"//{userinfo}") + call.path
            return (307, b"", {"Location": location}) if part in call.path else None

        server = gate(redirect)
        logins = {"auths": {server.place: {"auth": b64(b"robot:secret")}}}
        (tmp_path / "config.json").write_bytes(orjson.dumps(logins))
        files = {"registry_ca": tmp_path / "tls.crt", "registry_config": tmp_path / "config.json"}
        return connect(allowed_hosts=(server.place, *also_allowed), **files), server, storage

    return start


@pytest.mark.parametrize("userinfo", ["", "robot:secret@"])
def test_a_blob_comes_from_any_public_host_with_no_credentials(check, sending, loopback_is_public, userinfo):
    cluster, server, storage = sending(userinfo=userinfo)
    assert check(cluster, server) == "pass"
    assert {headers["Authorization"] for _, _, headers, *_ in storage.calls} == {None}


def test_a_blob_comes_from_no_private_address(check, sending):
    cluster, server, storage = sending()
    assert check(cluster, server).endswith("it is no public address, so its host needs --allow-host")
    assert storage.calls == []


@pytest.mark.parametrize("options", [{"tls": False}, {"part": "manifests"}, {"part": "referrers"}], ids=str)
def test_only_blobs_and_only_over_https(check, sending, loopback_is_public, options):
    cluster, server, storage = sending(**options)
    assert check(cluster, server, "bundle").endswith(f"allow it with --allow-host {storage.place}")
    assert storage.calls == []


def test_a_blobs_host_gives_no_way_in_for_other_calls(check, sending, loopback_is_public):
    cluster, server, storage = sending()
    assert [check(cluster, one)[:5] for one in (server, storage)] == ["pass", "error"]
    assert all("/blobs/" in path for _, path, *_ in storage.calls)


def test_a_blobs_digest_is_checked(check, sending, loopback_is_public):
    cluster, server, _ = sending(intercept=lambda call: (200, b"{}", {}))
    assert "sent something else for sha256:" in check(cluster, server)


def test_a_blobs_host_cannot_ask_for_the_login(check, gate, sending, loopback_is_public):
    other = gate()
    challenge = {"WWW-Authenticate": f'Bearer realm="{other.url}/token"'}
    cluster, server, _ = sending(intercept=lambda call: (401, b"", challenge), also_allowed=[other.place])
    assert check(cluster, server).endswith("redirects to a host that answered with the status 401")
    assert other.calls == []


@pytest.mark.parametrize("tls", [False, True])
def test_a_blobs_host_cannot_send_the_call_to_an_allowed_private_one(
    check, gate, sending, monkeypatch, tmp_path, tls
):
    inside = gate(tls_folder=tmp_path if tls else None)
    cluster, server, storage = sending(
        intercept=lambda call: (307, b"", {"Location": inside.url}), also_allowed=[inside.place]
    )
    monkeypatch.setattr(hosts, "is_public", lambda address: not storage.calls)
    assert ("no public address" if tls else "from https to http") in check(cluster, server)
    assert inside.calls == []
