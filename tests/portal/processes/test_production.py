"""Each process as a command of its own, on PostgreSQL and Redis, with a folder for each pod."""

import json
import signal
import ssl
import subprocess
from contextlib import ExitStack

import httpx
import pytest

from devtools.environment import clean_environment
from devtools.gatehouse import COMMAND
from devtools.process import Process, free_port, wait_until
from tests.support.engine import chain
from tests.support.processes import family, survivors
from tests.support.reviews import captured


class Site:
    def __init__(self, folder, stack, **env):
        self.folder, self.stack = folder, stack
        self.env = env | {"GATEHOUSE_LOG_FORMAT": "json", "PYTHONDONTWRITEBYTECODE": ""}
        self.port, self.status_port = free_port(), free_port()

    def start(self, pod, name, *flags):
        command = [*COMMAND, name, f"--data-dir={self.folder / pod}", *flags]
        return self.stack.enter_context(Process(command, self.folder / f"{name}.log", env=self.env))

    def start_replica(self):
        ports = f"--webhook-port={self.port}", f"--status-port={self.status_port}"
        webhook = self.start("replica", "webhook", *ports, "--workers=1", "--drain-seconds=5")
        webhook.wait_ready(lambda: status(self.status_port, "healthz"), ignore=(httpx.TransportError,))
        return webhook

    def run(self, *args, input=""):
        env = clean_environment(GATEHOUSE_DATA_DIR=str(self.folder / "laptop"), **self.env)
        return subprocess.run(
            [*COMMAND, *args], input=input, env=env, text=True, capture_output=True, check=True
        )

    def post_ingress(self):
        trust = ssl.create_default_context(cafile=self.folder / "replica/tls/ca.crt")
        url = f"https://localhost:{self.port}/validate"
        return httpx.post(url, json=captured("ingress-create"), verify=trust, trust_env=False, timeout=60)

    def refused_uid(self):
        response = self.post_ingress().json()["response"]
        return not response["allowed"] and response["uid"]

    def stored_denials(self):
        rows = map(json.loads, self.run("decisions", "--format=jsonl").stdout.splitlines())
        return sorted(row["uid"] for row in rows if not row["allowed"])


def status(port, path):
    return httpx.get(f"http://127.0.0.1:{port}/{path}", trust_env=False, timeout=60).status_code


@pytest.fixture
def site(tmp_path, postgres, redis):
    with ExitStack() as stack:
        yield Site(tmp_path, stack, DATABASE_URL=postgres, REDIS_URL=redis)


def test_a_replica_outlasts_an_outage_and_hands_over_every_decision(site, postgres_server, redis_server):
    webhook = site.start_replica()
    assert (status(site.status_port, "readyz"), site.post_ingress().status_code) == (503, 503)

    # All three find the database empty, and one of them sets it up.
    portal_port = free_port()
    relay, worker = site.start("replica", "relay"), site.start("jobs", "worker")
    portal = site.start("pages", "portal", f"--portal-port={portal_port}")
    portal.wait_ready(lambda: status(portal_port, "readyz") == 200, ignore=(httpx.TransportError,))
    relay.wait_ready(lambda: status(site.status_port, "readyz") == 200)
    site.run("import", "--publish", "-", input=json.dumps(chain({"plugin": "DenyIngresses"})))
    uids = [wait_until(site.refused_uid, "the release")]

    postgres_server.stop()
    redis_server.stop()
    try:
        assert [status(portal_port, path) for path in ("readyz", "healthz", "metrics")] == [503, 200, 200]
        doomed = family(webhook.pid) | family(relay.pid)
        for process in (webhook, relay):
            process.popen.kill()
        wait_until(lambda: not survivors(doomed), "the children to notice")
        webhook, relay = site.start_replica(), site.start("replica", "relay")
        assert status(site.status_port, "readyz") == 200
        uids.append(site.refused_uid())
        relay.wait_ready(lambda: "The database is away" in relay.output())
    finally:
        postgres_server.start()
        redis_server.start()
    worker.wait_ready(lambda: site.stored_denials() == sorted(uids))

    for process in (relay, webhook):
        process.popen.send_signal(signal.SIGTERM)
    while webhook.popen.poll() is None and len(uids) < 40:  # calls that come while it drains
        uids.append(site.refused_uid())
    assert [process.popen.wait(60) for process in (webhook, relay)] == [0, 0]
    assert site.stored_denials() == sorted(uids)
    assert [process.stop() for process in (portal, worker)] == [0, 0]
    lines = [line for process in (webhook, relay, portal, worker) for line in process.output().splitlines()]
    assert {"time", "level", "message"} <= set.intersection(*(set(json.loads(line)) for line in lines))
