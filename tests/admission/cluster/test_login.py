"""Credentials that change while Gatehouse runs, on a real apiserver."""

import json
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest

from admission.base.errors import LookupFailed
from admission.base.limits import Deadline
from admission.cluster.api import Api, ApiError, BadConnection
from admission.cluster.connection import Connection
from devtools.credentials import write_certificate
from devtools.process import wait_until
from tests.support.loopback import serving

VERSION = "client.authentication.k8s.io/v1"
EXEC = {"exec": {"apiVersion": VERSION, "command": "./plugin", "env": [{"name": "REPLY", "value": "reply"}]}}
PLUGIN = """#!/bin/sh
echo "$KUBERNETES_EXEC_INFO" >> runs
while [ -e hang ]; do sleep 0.05; done
cat "$REPLY"
"""


class Home:
    """A folder with a kubeconfig for the shared control plane."""

    def __init__(self, plane, folder):
        self.folder, self.config = folder, json.loads(plane.kubeconfig.read_text())
        self.admin, self.dev = (
            json.loads(path.read_text())["users"][0]["user"]["token"]
            for path in (plane.kubeconfig, plane.dev_kubeconfig)
        )
        self.write("plugin", PLUGIN).chmod(0o700)

    def write(self, name, text):
        (self.folder / name).write_text(text)
        return self.folder / name

    def kubeconfig(self, user):
        self.config["users"][0]["user"] = user
        return Connection(self.write("config", json.dumps(self.config)))

    def reply(self, seconds=None, **status):
        if seconds is not None:
            status["expirationTimestamp"] = (datetime.now(UTC) + timedelta(seconds=seconds)).isoformat()
        self.write("reply", json.dumps({"apiVersion": VERSION, "kind": "ExecCredential", "status": status}))

    @property
    def runs(self):
        return [json.loads(line) for line in (self.folder / "runs").read_text().splitlines()]


@pytest.fixture
def home(control_plane, tmp_path):
    return Home(control_plane, tmp_path)


def who(api, seconds=60):
    reply = api.call("POST", "/apis/authentication.k8s.io/v1/selfsubjectreviews", Deadline(seconds), {})
    return reply["status"]["userInfo"]["username"]


def test_a_token_file_is_read_again(home):
    home.write("token", f"{home.admin}\n")
    with Api(home.kubeconfig({"tokenFile": "token"})) as api:
        assert who(api) == "admin"
        home.write("token", "")  # in the middle of a rewrite
        assert who(api) == "admin"
        home.write("token", home.dev)
        assert who(api) == "dev"
        home.write("token", "hush\nhush")
        with pytest.raises(LookupFailed, match=r"^the token for the apiserver holds characters"):
            who(api)


def test_a_missing_token_file_is_named(home):
    with pytest.raises(BadConnection, match="nowhere"):
        Api(home.kubeconfig({"tokenFile": "nowhere"}))


def test_a_replaced_kubeconfig_is_read_when_the_old_token_is_refused(home):
    with Api(home.kubeconfig({"token": "revoked"})) as api:
        home.kubeconfig({"token": home.dev})
        assert who(api) == "dev"


def test_the_token_of_another_cluster_is_not_taken(home):
    with Api(home.kubeconfig({"token": "revoked"})) as api:
        home.config["clusters"][0]["cluster"]["server"] += "/another"
        home.kubeconfig({"token": home.dev})
        with pytest.raises(ApiError, match="401"):
            who(api)


def test_a_plugin_that_fails_at_first_runs_again(home, caplog):
    with Api(home.kubeconfig(EXEC)) as api:
        with pytest.raises(LookupFailed, match=r"exec plugin ./plugin ended with the status 1$"):
            who(api)
        assert "No such file" in caplog.text
        home.reply(token=home.dev)
        assert wait_until(lambda: who(api), ignore=(LookupFailed,)) == "dev"


def test_a_token_near_its_end_serves_every_call_and_job(home):
    home.reply(240, token=home.dev)
    connection = home.kubeconfig(EXEC)

    def job(_):
        with Api(connection) as api:
            return who(api), who(api)

    with ThreadPoolExecutor(4) as threads:
        assert set(threads.map(job, range(8))) == {("dev", "dev")}
    assert home.runs == [{"apiVersion": VERSION, "kind": "ExecCredential", "spec": {"interactive": False}}]


@pytest.mark.parametrize("refused", [False, True], ids=["expired", "refused"])
def test_a_token_is_replaced(home, monkeypatch, refused):
    monkeypatch.setattr("admission.cluster.exec_plugin.MIN_USE_SECONDS", 0)
    monkeypatch.setattr("admission.cluster.exec_plugin.PAUSE_SECONDS", 0)
    home.reply(3600, token="revoked") if refused else home.reply(-1, token=home.admin)
    with Api(home.kubeconfig(EXEC)) as api:
        if refused:
            with pytest.raises(ApiError, match="401"):
                who(api)
        else:
            assert who(api) == "admin"
        home.reply(3600, token=home.dev)
        assert who(api) == "dev"


def test_a_slow_plugin_holds_no_call_past_its_deadline_and_serves_the_next(home):
    home.reply(token=home.dev)
    hang = home.write("hang", "")
    with Api(home.kubeconfig(EXEC)) as api:
        for _ in range(2):
            with pytest.raises(LookupFailed, match=r"gave nothing within the time limit of 0.1 s"):
                who(api, 0.1)
        hang.unlink()
        assert (who(api), len(home.runs)) == ("dev", 1)


@pytest.mark.parametrize("text", ["hush", "[]", '{"status": {"token": 1}}', '{"status": {"token": "hush"}}'])
def test_what_a_plugin_prints_is_not_quoted(home, text):
    home.write("reply", text)
    with Api(home.kubeconfig(EXEC)) as api, pytest.raises(LookupFailed, match="printed no") as caught:
        who(api)
    assert "hush" not in str(caught.value)


def test_a_plugins_certificate_is_renewed(home, monkeypatch):
    monkeypatch.setattr("admission.cluster.exec_plugin.MIN_USE_SECONDS", 0)
    pairs = {name: write_certificate(home.folder / name, name) for name in ("server", "first", "second")}
    clients = home.write("clients.crt", "".join(pairs[name].read_text() for name in ("first", "second")))

    def respond(call):
        call.reply(body=json.dumps(call.connection.getpeercert()["subject"][0][0][1]).encode())

    with serving(respond, home.folder / "server", clients) as server:
        home.config["clusters"][0]["cluster"] = {
            "server": server.url,
            "certificate-authority": "server/tls.crt",
        }
        with Api(home.kubeconfig({"exec": EXEC["exec"] | {"provideClusterInfo": True}})) as api:
            for name in ("first", "second"):
                key = (home.folder / name / "tls.key").read_text()
                home.reply(-1, clientCertificateData=pairs[name].read_text(), clientKeyData=key)
                assert api.call("GET", "/", Deadline(60)) == name
    assert home.runs[0]["spec"]["cluster"].keys() == {"server", "certificate-authority-data"}
