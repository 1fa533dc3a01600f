"""One server and a real apiserver, through everything that once let bad pods in without a word."""

import json
import os
import shutil
import signal
import sqlite3
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import httpx
import pytest

from admission.cluster.hook_token import token_in
from devtools.process import free_port, wait_until
from tests.support.engine import pod
from tests.support.policies import label_policy

CONFIGURATIONS = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations"
HOUR, DAY = 3600, 86400


@pytest.fixture(scope="module")
def shift(tmp_path_factory):
    """Sets the clock of the server's processes, and of nothing else."""
    file = tmp_path_factory.mktemp("clock") / "seconds"

    def by(seconds):
        file.with_suffix(".new").write_text(str(seconds))
        file.with_suffix(".new").replace(file)

    by(0)
    by.env = {"PYTHONPATH": str(Path(__file__).with_name("shifted_clock")), "CLOCK_SHIFT": str(file)}
    return by


@pytest.fixture(scope="module")
def server(new_control_plane, new_gatehouse, shift):
    server = new_gatehouse("--workers=1", "--job-workers=1", cluster=new_control_plane(), env=shift.env)
    server.env = {"PYTHONDONTWRITEBYTECODE": ""}  # for the commands, and later starts
    server.publish(label_policy())
    return server


def is_refused(cluster):
    body = pod("web", spec={"containers": [{"name": "app", "image": "nginx"}]})
    body["metadata"]["namespace"] = "default"
    reply = cluster.request("POST", "/api/v1/namespaces/default/pods?dryRun=All", body)
    return "the label team is required" in str(reply.body)


def configurations(cluster):
    return [one["metadata"]["name"] for one in cluster.request("GET", CONFIGURATIONS).body["items"]]


def sql(server, query, *values):
    with closing(sqlite3.connect(server.data / "gatehouse.sqlite3", timeout=30)) as database, database:
        return database.execute(query, values).fetchall()


def run_job(server, name):
    """At once, where its period would be long to wait for."""
    done = "SELECT count(*) FROM jobs_job WHERE name = ? AND state = 'done'"
    wait_until(lambda: sql(server, done, name), name)
    sql(server, "DELETE FROM jobs_job WHERE name = ? AND state IN ('done', 'failed')", name)
    wait_until(lambda: sql(server, done, name) != [(0,)], name)


def ended_gap(server, reason):
    query = "SELECT first, last FROM log_gap WHERE reason = ? AND NOT ongoing ORDER BY id DESC"
    times = wait_until(lambda: sql(server, query, reason), f"a gap of the reason {reason}")[0]
    return [datetime.fromisoformat(time).replace(tzinfo=UTC) for time in times]


def delete_the_hook(server):
    [name] = configurations(server.cluster)
    server.cluster.request("DELETE", f"{CONFIGURATIONS}/{name}")


def edit_the_hook(server):
    [name] = configurations(server.cluster)
    patch = json.dumps([{"op": "remove", "path": "/webhooks/0"}])
    server.cluster.kubectl(
        "patch", "validatingwebhookconfiguration", name, "--type=json", "-p", patch, check=True
    )


def unregister_for_a_while(server):
    server.run("unregister")
    run_job(server, "register")
    assert "Gatehouse was unregistered, so requests went unchecked" in server.portal.get("/admin/").text
    server.run("register")


def test_publishing_and_upkeep_make_no_gap(server):
    assert wait_until(lambda: is_refused(server.cluster))
    run_job(server, "register")
    assert sql(server, "SELECT reason FROM log_gap") == []


LAPSES = {
    "hook_deleted": delete_the_hook,
    "hook_edited": edit_the_hook,
    "unregistered": unregister_for_a_while,
}


@pytest.mark.parametrize("reason, cause", LAPSES.items(), ids=list(LAPSES))
def test_a_time_without_the_hook_is_a_gap(server, reason, cause):
    began = datetime.now(UTC)
    cause(server)
    run_job(server, "register")
    first, last = ended_gap(server, reason)
    assert first <= datetime.now(UTC) and began <= last <= datetime.now(UTC)
    assert (began - first).total_seconds() < 60
    assert wait_until(lambda: is_refused(server.cluster))


def test_the_evidence_has_those_gaps(server):
    evidence = server.run("report", "evidence", "--format=csv", "--since=1h").stdout
    assert [word for word in ("was deleted", "was edited", "was unregistered") if word not in evidence] == []


def test_a_hook_is_repaired_after_the_clock_was_set_back(server, shift):
    shift(-HOUR)
    try:
        wait_until(lambda: server.metric("gatehouse_alarm", alarm="clock_jumped"), "the alarm")
        delete_the_hook(server)
        wait_until(lambda: configurations(server.cluster), "the repair")
    finally:
        shift(0)
    wait_until(lambda: not server.metric("gatehouse_alarm", alarm="clock_jumped"), "the alarm to end")


def test_a_brief_jump_ahead_deletes_nothing_and_is_a_gap(server, shift):
    wait_until(lambda: is_refused(server.cluster))
    stored = wait_until(lambda: set(sql(server, "SELECT id FROM log_decision")))
    shift(100 * DAY)
    try:
        run_job(server, "log-retention")
        assert stored <= set(sql(server, "SELECT id FROM log_decision"))
        wait_until(lambda: server.metric("gatehouse_alarm", alarm="clock_jumped"), "the alarm")
    finally:
        shift(0)
    wait_until(lambda: not server.metric("gatehouse_alarm", alarm="clock_jumped"), "the alarm to end")
    assert 0 <= (datetime.now(UTC) - ended_gap(server, "clock")[0]).total_seconds() < 600


def test_the_time_after_a_crash_is_a_gap(server):
    owner = int((server.data / "run" / "webhook.lock").read_text())
    os.killpg(os.getpgid(owner), signal.SIGKILL)
    server.stop()
    down_at = datetime.now(UTC)
    assert configurations(server.cluster)
    server.start()
    first, last = ended_gap(server, "stopped")
    assert first <= down_at <= last


def test_a_damaged_and_then_an_empty_database_leave_the_release_in_force(server):
    names, seen = configurations(server.cluster), len(server.process.output())
    server.stop()
    assert configurations(server.cluster) == []
    assert sql(server, "SELECT reason FROM log_gap WHERE ongoing") == [("stopped",)]
    database = server.data / "gatehouse.sqlite3"
    [(page,)] = sql(server, "SELECT rootpage FROM sqlite_master WHERE name = 'registration_replica'")
    with database.open("r+b") as file:  # the file still opens, and only a worker would meet the damage
        file.seek((page - 1) * 4096)
        file.write(bytes(4096))
    server.start()
    assert wait_until(lambda: is_refused(server.cluster))
    assert "The embedded database cannot be used" in httpx.get(server.portal_url, trust_env=False).text
    assert server.metric("gatehouse_database_up") == 0
    proxied = httpx.get(f"{server.portal_url}/metrics", headers={"X-Real-IP": "192.0.2.7"}, trust_env=False)
    assert (proxied.status_code, "gatehouse_database_up" in proxied.text) == (503, False)
    [configuration] = server.cluster.request("GET", CONFIGURATIONS).body["items"]
    assert {bool(token_in(hook["clientConfig"]["url"])) for hook in configuration["webhooks"]} == {True}

    for file in server.data.glob("gatehouse.sqlite3*"):
        file.unlink()
    alarm = {"name": "gatehouse_alarm", "alarm": "release_lost"}
    wait_until(lambda: server.metric(**alarm), "the alarm", ignore=(httpx.TransportError,))
    run_job(server, "register")
    assert (is_refused(server.cluster), configurations(server.cluster)) == (True, names)
    assert "The database lacks release 1" in server.process.output()[seen:]
    assert "Traceback" not in server.process.output()[seen:]
    first = server.run("import", "--publish", "-", input=label_policy("other", "other"), check=False)
    assert (first.returncode, "gatehouse lost-release" in first.stderr) == (2, True)
    assert server.run("lost-release", "import").stdout.startswith("Published release 1")
    server.wait_live()
    assert (is_refused(server.cluster), server.metric(**alarm)) == (True, 0)
    assert ended_gap(server, "database_lost")


@pytest.mark.parametrize("truncated", [False, True], ids=["removed", "truncated"])
def test_a_database_that_is_removed_from_a_running_server_needs_no_restart(server, truncated):
    for file in server.data.glob("gatehouse.sqlite3*"):
        if not truncated:
            file.unlink()
        elif not file.name.endswith("-shm"):
            file.write_bytes(b"")
    alarm = {"name": "gatehouse_alarm", "alarm": "release_lost"}
    wait_until(lambda: server.metric(**alarm), "the alarm", ignore=(httpx.TransportError,))
    assert is_refused(server.cluster)
    assert server.run("lost-release", "import").stdout.startswith("Published release 1")
    server.wait_live()


@pytest.fixture
def elsewhere(server, control_plane, tmp_path):
    """Runs a command that is given another cluster, and a folder of its own with the server's database."""
    with closing(sqlite3.connect(server.data / "gatehouse.sqlite3")) as database:
        database.execute("VACUUM INTO ?", [str(tmp_path / "gatehouse.sqlite3")])
    flags = f"--data-dir={tmp_path}", f"--kubeconfig={control_plane.kubeconfig}"
    return lambda *words: server.run(*words, *flags, input=label_policy(), check=False)


COMMANDS = [
    ("serve", f"--portal-port={free_port()}", f"--webhook-port={free_port()}"),
    ("worker",),
    ("portal", f"--portal-port={free_port()}"),
    ("relay",),
    ("register", "--webhook-service=gate/hook"),
    ("scan",),
    ("import", "--publish", "-"),
    ("replay", "-"),
]


@pytest.mark.parametrize("words", COMMANDS, ids=[words[0] for words in COMMANDS])
def test_a_second_cluster_is_refused(elsewhere, control_plane, words):
    result = elsewhere(*words)
    assert (result.returncode, "belongs to another cluster" in result.stderr) == (2, True), result.stderr
    assert configurations(control_plane) == []


@pytest.mark.parametrize(
    "words", [COMMANDS[0], ("webhook", f"--webhook-port={free_port()}")], ids=["serve", "webhook"]
)
def test_with_no_database_the_copy_of_another_cluster_is_refused(server, elsewhere, tmp_path, words):
    (tmp_path / "gatehouse.sqlite3").write_text("damaged")
    shutil.copy(server.data / "release.json", tmp_path)
    result = elsewhere(*words)
    assert (result.returncode, "belongs to another cluster" in result.stderr) == (2, True), result.stderr
