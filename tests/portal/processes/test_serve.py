"""`gatehouse serve` as an operator meets it: starting, failing, stopping and starting again."""

import json
import os
import signal
import socket

import httpx
import pytest

from devtools.process import free_port, wait_until
from tests.support.engine import chain
from tests.support.processes import children, family, survivors
from tests.support.reviews import captured

NO_INGRESSES = chain({"plugin": "DenyIngresses"})


@pytest.fixture(scope="module")
def server(new_gatehouse):
    return new_gatehouse("--portal-url=https://gatehouse.example", "--portal-url=http://localhost")


def refuses_ingresses(server):
    return server.review(captured("ingress-create"))["allowed"] is False


def stored(server, review):
    return [row for row in server.decisions() if row["uid"] == review["request"]["uid"]]


def test_a_first_start_has_an_empty_release_a_login_and_a_quiet_log(server):
    review = captured("ingress-create")
    assert server.review(review)["allowed"] is True
    assert [row["release"] for row in wait_until(lambda: stored(server, review))] == [0]
    assert "Releases" in server.portal.get("/").text
    assert server.process.output().splitlines() == [
        "Gatehouse is running. Ctrl-C stops it.",
        "  Portal:   https://gatehouse.example/",
        "  Username: admin",
        f"  Password: {server.password}",
        f"  Webhook:  {server.url}/mutate and /validate",
        f"  Data:     {server.data}",
        "  Cluster:  none; give --kubeconfig to register with one",
    ]
    assert server.data.stat().st_mode & 0o777 == 0o700
    server.publish(NO_INGRESSES)
    assert refuses_ingresses(server)


@pytest.mark.parametrize("host, status", [("gatehouse.example", 302), ("elsewhere.example", 400)])
def test_the_portal_answers_only_to_its_own_names(server, host, status):
    assert server.portal.get("/", headers={"Host": host}, follow_redirects=False).status_code == status


MISTAKES = {
    "the same data folder": (
        ["--data-dir={server.data}"],
        "another Gatehouse (process {server.process.pid})",
    ),
    "a webhook's port": (["--webhook-port={server.port}"], "--webhook-port: cannot listen on 127.0.0.1:"),
    "a portal's port": (
        ["--portal-port={server.portal_port}"],
        "Address already in use; choose another port",
    ),
    "one port twice": (["--portal-port={port}", "--status-port={port}"], "--status-port: cannot listen"),
    "a name as address": (["--portal-address=example"], "is no IP address"),
    "a URL with no scheme": (["--portal-url=gatehouse.example"], "is not like https://"),
    "a file as data folder": (["--data-dir={junk}/data"], "--data-dir: cannot write to"),
    "no client CA": (["--client-ca={junk}"], "holds no PEM certificate"),
    "no kubeconfig": (["--kubeconfig={junk}"], "junk"),
}


@pytest.mark.parametrize("flags, message", MISTAKES.values(), ids=list(MISTAKES))
def test_a_mistake_stops_the_start_with_its_cause(server, tmp_path, flags, message):
    (junk := tmp_path / "junk").write_text("junk")
    words = {"server": server, "junk": junk, "port": free_port()}
    usual = f"--data-dir={tmp_path}/data", f"--portal-port={free_port()}", f"--webhook-port={free_port()}"
    result = server.run("serve", *usual, *(flag.format(**words) for flag in flags), check=False)
    assert (result.returncode, message.format(**words) in result.stderr) == (2, True), result.stderr
    assert "Traceback" not in result.stderr


@pytest.mark.parametrize("damage", ["", "{", json.dumps({"format": 1, "number": 9, "documents": [{}]})])
def test_a_damaged_release_copy_is_restored(server, damage):
    copy = server.data / "release.json"
    good = copy.read_text()
    copy.write_text(damage) if damage else copy.unlink()
    assert refuses_ingresses(server)
    wait_until(lambda: copy.read_text() == good, "the copy", ignore=(FileNotFoundError,))


def test_every_dead_child_is_started_again(server):
    before = children(server.process.pid)
    doomed = family(server.process.pid) - {server.process.pid}
    assert sorted(before.values()) == [
        f"gh-{name}" for name in ("portal", "quick-1", "quick-2", "relay", "scheduler", "slow-1", "webhook")
    ]
    for pid in before:
        os.kill(pid, signal.SIGKILL)
    wait_until(lambda: not survivors(doomed), "the children and their workers to end")
    wait_until(lambda: sorted(children(server.process.pid).values()) == sorted(before.values()))
    wait_until(lambda: refuses_ingresses(server), ignore=(httpx.TransportError,))
    wait_until(lambda: server.portal.get("/readyz").is_success, ignore=(httpx.TransportError,))
    server.roll_back(1)
    server.review(review := captured())
    assert [row["release"] for row in wait_until(lambda: stored(server, review))] == [2]


def test_replies_go_before_the_work_that_follows_them(server):
    pids = {name: pid for pid, name in children(server.process.pid).items()}
    names = ("gh-webhook", "gh-relay", "gh-quick-1", "gh-slow-1")
    webhook, relay, quick, slow = (os.getpriority(os.PRIO_PROCESS, pids[name]) for name in names)
    assert webhook < relay == quick < slow
    assert len({os.getsid(pid) for pid in pids.values()}) == 1  # niceness counts only within a session


def test_a_dead_webhook_worker_is_replaced(server):
    [master] = (pid for pid, name in children(server.process.pid).items() if name == "gh-webhook")
    victim = min(children(master))
    os.kill(victim, signal.SIGKILL)
    wait_until(lambda: len(children(master).keys() - {victim}) == 2, "a new worker")
    assert server.roll_back(1) == 3


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL], ids=lambda n: n.name)
def test_a_signal_leaves_no_process_and_loses_no_decision(server, number):
    pids, authority = family(server.process.pid), (server.data / "tls/ca.crt").read_text()
    server.review(review := captured())
    os.killpg(server.process.pid, number)  # as a terminal does
    status = server.process.popen.wait(60)
    if number == signal.SIGKILL:
        wait_until(lambda: not survivors(pids), "the children to notice")
    else:
        assert (status, survivors(pids), len(stored(server, review))) == (0, set(), 1)
    for port in (server.port, server.portal_port, server.status_port):
        socket.create_server(("127.0.0.1", port)).close()

    server.restart()
    assert refuses_ingresses(server)
    assert len(wait_until(lambda: stored(server, review))) == 1
    assert (server.data / "tls/ca.crt").read_text() == authority
    assert (server.process.output().count("Username:"), server.portal.get("/").status_code) == (1, 200)
