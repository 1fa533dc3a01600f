"""Every answered request is stored exactly once, whatever dies or goes away under load."""

import itertools
import json
import os
import signal
import sqlite3
import threading
import uuid
from collections import Counter
from contextlib import closing, contextmanager

import httpx
import pytest

from admission.base.data_folder import DataDir
from admission.kube.manifest_review import manifest_review
from devtools.gatehouse import Gatehouse
from devtools.process import wait_until
from tests.portal.log.processes import family, signal_all
from tests.support.engine import pod
from tests.support.policies import label_policy

pytestmark = pytest.mark.servers


def review(manifest, **request):
    body = manifest_review(manifest, uid=str(uuid.uuid4()), **request).request
    return {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": body}


class Load:
    """Callers that never repeat a uid, and note the verdict of each that was answered."""

    def __init__(self, server):
        self.verdicts = {}
        self._server = server
        self._stopped = threading.Event()
        self._threads = [threading.Thread(target=self._call) for _ in range(3)]

    def __enter__(self):
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_):
        self._stopped.set()
        for thread in self._threads:
            thread.join()

    def wait_for(self, count):
        goal = len(self.verdicts) + count
        wait_until(lambda: len(self.verdicts) >= goal, f"{count} more replies", timeout=120)

    def _call(self):
        pods = itertools.cycle([pod(), pod(labels={"team": "a"}), pod(labels={"team": "b"})])
        with httpx.Client(base_url=self._server.url, verify=self._server.trust(), trust_env=False) as client:
            while not self._stopped.wait(0.01):
                try:
                    reply = client.post("/validate", json=review(next(pods))).raise_for_status().json()
                except httpx.HTTPError:
                    self._stopped.wait(0.1)
                else:
                    self.verdicts[reply["response"]["uid"]] = reply["response"]["allowed"]


class Embedded:
    env = {}

    @contextmanager
    def database_away(self, server):
        with closing(sqlite3.connect(DataDir(server.data).database, timeout=60)) as connection:
            connection.execute("BEGIN EXCLUSIVE")
            yield

    @contextmanager
    def broker_away(self, server):
        """A file takes the queue's place, and what was queued never comes back."""
        queue = DataDir(server.data).broker
        queue.rename(queue.with_name("lost"))
        queue.touch()
        yield
        queue.unlink()
        queue.mkdir(exist_ok=True)


class Production:
    def __init__(self, request):
        self._postgres, self._redis = map(request.getfixturevalue, ("postgres_server", "redis_server"))
        self.env = {"DATABASE_URL": self._postgres.create_database(), "REDIS_URL": self._redis.url}

    def database_away(self, _):
        return self._stopped(self._postgres)

    def broker_away(self, _):
        return self._stopped(self._redis)

    @contextmanager
    def _stopped(self, service):
        service.stop()
        try:
            yield
        finally:
            service.start()


@pytest.fixture(scope="module", params=["SQLite", "PostgreSQL"])
def stack(request):
    parts = Embedded() if request.param == "SQLite" else Production(request)
    with Gatehouse("--workers=2", env=parts.env, warm=True) as server:
        server.publish(label_policy())
        yield server, parts


def assert_stored_once(server, verdicts):
    spool = DataDir(server.data).spool
    wait_until(lambda: not [*spool.glob("*.allowed"), *spool.glob("*.denied")], "an empty spool", timeout=120)
    download = server.portal.get("/admin/log/decision/?download=jsonl").raise_for_status()
    rows = [json.loads(line) for line in download.content.splitlines()]
    assert [uid for uid, count in Counter(row["uid"] for row in rows).items() if count > 1] == []
    assert {row["uid"]: row["allowed"] for row in rows if row["uid"] in verdicts} == verdicts
    assert set(verdicts.values()) == {True, False}


def wait_for_a_backlog(server, load):
    """Until the relay has had sealed segments to fail on."""
    spool = DataDir(server.data).spool
    load.wait_for(20)
    wait_until(lambda: len(list(spool.glob("*.denied"))) > 4, "a backlog")


def test_each_process_is_killed_and_then_all_at_once(stack):
    server, _ = stack
    with Load(server) as load:
        for role in ("gh-quick", "gh-relay", "gh-webhook"):
            load.wait_for(60)
            assert signal_all(family(server.process.pid, role), signal.SIGKILL), role
        load.wait_for(60)
        signal_all(family(server.process.pid), signal.SIGKILL)
        server.restart()
        load.wait_for(60)
    assert_stored_once(server, load.verdicts)


def test_the_database_and_the_broker_go_away(stack):
    server, parts = stack
    with Load(server) as load:
        load.wait_for(20)
        with parts.database_away(server):
            wait_for_a_backlog(server, load)
            with parts.broker_away(server):
                load.wait_for(100)
                assert signal_all(family(server.process.pid, "gh-relay"), signal.SIGKILL)
                load.wait_for(100)
        load.wait_for(20)
    assert_stored_once(server, load.verdicts)


def test_awkward_requests_poison_no_batch_and_can_be_searched(stack):
    server, _ = stack
    texts = {"nul": "a\0b", "long": "0" + os.urandom(8000).hex(), "wide": "".join(map(chr, range(0x20000, 0x21000))), "escapes": "\\N\t\\.\n"}  # fmt: skip
    verdicts = {}
    for text, labels in itertools.product(texts.values(), ({}, {"team": "a"})):
        body = review(pod(text, text, labels=labels), userInfo={"username": text})
        verdicts[body["request"]["uid"]] = server.review(body)["allowed"]
    assert_stored_once(server, verdicts)
    rows = server.decisions("--full", "--policy=require-team", "--since=1h", "--result=denied", "--name=a*")
    assert [(row["name"], row["request"]["name"]) for row in rows] == [("a\ufffdb", "a\0b")]


RETENTION = """
from datetime import timedelta
from admission.spool.settings import LogSettings
from portal.clusters.models import only_cluster
from portal.log import models, retention
for settings in (LogSettings(keep_allowed=timedelta()), LogSettings(size=0)):
    list(retention.prune(settings, cluster=only_cluster()))
    print(sorted(set(models.Decision.objects.values_list("allowed", flat=True))))
print(models.Body.objects.count(), models.Mention.objects.count(), models.Usage.objects.get().size)
"""


def test_retention_by_age_and_then_by_size(stack):
    server, _ = stack
    with Load(server) as load:
        load.wait_for(6)
    assert_stored_once(server, load.verdicts)
    left = server.run("manage", "shell", "--no-imports", "-c", RETENTION).stdout
    assert left.splitlines() == ["[False]", "[]", "0 0 0"]
