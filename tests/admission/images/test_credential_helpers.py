"""Logins from a program that the administrator's registry config names."""

import base64
import os
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from types import SimpleNamespace
from urllib.parse import parse_qs

import orjson
import pytest

from admission.base.errors import LookupFailed
from admission.base.limits import Deadline
from admission.cluster.connection import Connection
from admission.images import credential_helper, registry
from admission.images.queries import RegistryAccess, ResolveImage
from admission.images.service import Images
from admission.offline.file_cluster import FileCluster
from tests.admission.images.support import by_key, classic, running, submit, verdict
from tests.support.engine import release_of

PRINT = """printf '{"Username": "%s", "Secret": "%s"}' "$(cat user)" "$(cat password)\""""


@pytest.fixture
def helper(tmp_path, monkeypatch):
    """docker-credential-cloud. It notes each run, and prints the files `user` and `password`."""
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")

    def write(script=PRINT, user="robot"):
        program = tmp_path / "docker-credential-cloud"
        program.write_text(f'#!/bin/sh\ncd "{tmp_path}"\necho "$1 $(cat)" >> runs\n{script}\n')
        program.chmod(0o755)
        (tmp_path / "user").write_text(user)

    (tmp_path / "runs").touch()
    (tmp_path / "password").write_text("first")
    write()
    return SimpleNamespace(
        write=write, password=tmp_path / "password", runs=lambda: (tmp_path / "runs").read_text().splitlines()
    )


@pytest.fixture
def cloud(gate, helper):
    """`cloud(scheme)` is a registry that takes only the helper's present password."""

    def start(scheme="Basic", refusal=401):
        def guard(call):
            password, given = helper.password.read_text(), call.headers["Authorization"]
            basic = "Basic " + base64.b64encode(f"robot:{password}".encode()).decode()
            if call.path.startswith("/token"):
                form = parse_qs(call.body.decode())
                refreshes = (form.get("grant_type"), form.get("refresh_token")) == (
                    ["refresh_token"],
                    [password],
                )
                is_good = refreshes if scheme == "OAuth" else given == basic
                return (200, orjson.dumps({"access_token": password}), {}) if is_good else (401, b"", {})
            if given == (basic if scheme == "Basic" else f"Bearer {password}"):
                return None
            challenge = "Basic" if scheme == "Basic" else 'Bearer realm="/token",service="cloud"'
            return (
                (refusal, b"", {})
                if given and refusal != 401
                else (401, b"", {"WWW-Authenticate": challenge})
            )

        helper.write(user="<token>" if scheme == "OAuth" else "robot")
        return gate(guard)

    return start


@pytest.fixture
def configured(connect, tmp_path):
    def start(config, **fields):
        (tmp_path / "config.json").write_bytes(orjson.dumps(config))
        return connect(registry_config=tmp_path / "config.json", **fields)

    return start


def resolve(cluster, server, access=None, seconds=30):
    return cluster.answer(
        ResolveImage(f"{server.place}/tag:signed", access or RegistryAccess()), Deadline(seconds)
    )


@pytest.mark.parametrize(
    "scheme, refusal", [("Basic", 401), ("Basic", 403), ("Bearer", 401), ("OAuth", 401), ("OAuth", 403)]
)
def test_a_login_serves_until_it_is_refused(shop, helper, cloud, configured, scheme, refusal):
    server = cloud(scheme, refusal)
    cluster = configured({"credHelpers": {server.place: "cloud"}})
    release, pod = release_of(classic(by_key(shop.key))), running(f"{server.place}/tag:signed")
    assert [verdict(submit(release, pod, cluster)) for _ in range(2)] == ["pass", "pass"]
    assert helper.runs() == [f"get {server.place}"]
    helper.password.write_text("second")
    decision = submit(release, pod, cluster)
    assert (verdict(decision), len(helper.runs())) == ("pass", 2)
    assert "second" not in str(decision.facts)


def test_a_login_ends_by_itself(helper, cloud, configured, monkeypatch):
    server, ahead = cloud(), SimpleNamespace(seconds=0)
    clock = SimpleNamespace(monotonic=lambda: time.monotonic() + ahead.seconds)
    for module in (credential_helper, registry):
        monkeypatch.setattr(module, "time", clock)
    cluster, runs = configured({"credsStore": "cloud"}), []
    for ahead.seconds in (0, 100, 181):
        resolve(cluster, server)
        runs.append(len(helper.runs()))
    assert runs == [1, 1, 2]


def test_repositories_share_one_run(helper, cloud, configured):
    server = cloud()
    helper.write(f"sleep 0.2; {PRINT}")
    cluster = configured({"credHelpers": {"127.0.0.*": "cloud"}})
    queries = [ResolveImage(f"{server.place}/{name}:signed", RegistryAccess()) for name in ("tag", "bundle")]
    with ThreadPoolExecutor() as pool:
        assert all(pool.map(lambda query: cluster.answer(query, Deadline(30)), queries))
    assert len(helper.runs()) == 1


FAILURES = {  # name: (the helper's name, its script, the error)
    "not installed": ("absent", PRINT, "docker-credential-absent is not on Gatehouse's PATH"),
    "a path": ("../cloud", PRINT, "--registry-config is not in the form of Docker's config.json"),
    "it fails": ("cloud", "echo no role for account 1234; exit 3", "ended with the status 3"),
    "it prints text": ("cloud", "echo first", "docker-credential-cloud printed no login"),
    "it has none": ("cloud", "echo credentials not found in native keychain; exit 1", "refuses access"),
    "a wrong one": ("cloud", """echo '{"Username": "a", "Secret": "b"}'""", "check the credentials"),
}


@pytest.mark.parametrize("name, script, error", FAILURES.values(), ids=list(FAILURES))
def test_a_failure_is_an_error_that_quotes_nothing(helper, cloud, configured, name, script, error):
    server = cloud()
    helper.write(script)
    with pytest.raises(LookupFailed, match=error) as raised:
        resolve(configured({"credHelpers": {server.place: name}}), server)
    assert not {"1234", "first"} & set(str(raised.value).split())
    assert len(helper.runs()) <= 1


def test_a_helper_that_hangs_is_stopped_and_a_failure_is_not_kept(helper):
    helper.write("exec sleep 600")
    program = credential_helper.CredentialHelper("cloud", "registry.example", is_required=True)
    with pytest.raises(LookupFailed, match=r"gave nothing within the time limit of 0\.3 s"):
        program.login(Deadline(0.3))
    helper.write()
    assert program.login(Deadline(30))[0].password == "first"


def test_a_store_that_fails_leaves_public_images_readable(shop, gate, configured):
    def guard(call):
        if call.path.startswith("/token"):
            return 200, b'{"token": "anyone"}', {}
        return not call.headers["Authorization"] and (401, b"", {"WWW-Authenticate": 'Bearer realm="/token"'})

    assert resolve(configured({"credsStore": "absent"}), gate(guard)) == shop.digests["tag:signed"]


def test_an_identity_token_in_the_file_is_exchanged(shop, helper, cloud, configured):
    server = cloud("OAuth")
    cluster = configured({"auths": {server.place: {"identitytoken": "first"}}, "credsStore": "cloud"})
    assert (resolve(cluster, server), helper.runs()) == (shop.digests["tag:signed"], [])


def test_an_identity_token_follows_no_redirect_to_another_host(gate, configured):
    elsewhere = gate(lambda call: (401, b"", {}))

    def guard(call):
        if call.path == "/token":
            return 307, b"", {"Location": elsewhere.url}
        return 401, b"", {"WWW-Authenticate": 'Bearer realm="/token"'}

    server = gate(guard)
    with pytest.raises(LookupFailed, match="redirects to a host that answered with the status 401"):
        resolve(configured({"auths": {server.place: {"identitytoken": "first"}}}), server)
    assert [body for _, _, _, body, _ in elsewhere.calls] == [b""]


def test_no_helper_runs_for_a_tenant_or_a_host_that_is_not_allowed(helper, cloud, configured):
    server, config = cloud(), {"credsStore": "cloud"}
    with pytest.raises(LookupFailed, match="give a pull secret"):
        resolve(configured(config), server, RegistryAccess("shop"))
    with pytest.raises(LookupFailed, match="may not be called"):
        resolve(configured(config, allowed_hosts=()), server)
    assert helper.runs() == []


def test_a_pull_secret_names_no_program(helper, cloud):
    server = cloud()
    config = orjson.dumps({"credHelpers": {server.place: "cloud"}, "credsStore": "cloud"})
    secret = {
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": "pull", "namespace": "ops"},
        "data": {".dockerconfigjson": base64.b64encode(config).decode()},
    }
    connection = Connection(allowed_hosts=(server.place,), allowed_secrets=("ops/pull",))
    with (
        closing(Images(FileCluster([secret]), connection)) as images,
        pytest.raises(LookupFailed, match="give a pull secret"),
    ):
        resolve(images, server, RegistryAccess(secrets=("ops/pull",)))
    assert helper.runs() == []
