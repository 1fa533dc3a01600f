"""Nothing is left behind, and nothing ambient gets in."""

import subprocess
import sys

import pytest

from devtools.environment import clean_environment
from devtools.process import Process, free_port, is_listening, wait_until
from tests.support.shared import ROOT

PARENT = """
import pathlib, sys
from devtools.process import Process
child = Process(sys.argv[2:], pathlib.Path(sys.argv[1]))
input()
"""


def grandchild_on(port):
    """A shell that ignores SIGTERM, whose own child holds the port."""
    listen = f"import socket, time; held = socket.create_server(('127.0.0.1', {port})); time.sleep(120)"
    return ["sh", "-c", 'trap "" TERM; "$0" -c "$1" & wait', sys.executable, listen]


def test_stopping_ends_a_stubborn_child_and_its_children(tmp_path):
    port = free_port()
    with Process(grandchild_on(port), tmp_path / "log") as process:
        process.wait_ready(lambda: is_listening(port))
        assert process.stop(grace=0.1) == -9
    assert wait_until(lambda: not is_listening(port))


def test_children_die_with_a_killed_parent(tmp_path):
    port = free_port()
    command = [sys.executable, "-c", PARENT, tmp_path / "log", *grandchild_on(port)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, cwd=ROOT) as parent:
        wait_until(lambda: is_listening(port))
        parent.kill()
    assert wait_until(lambda: not is_listening(port))


def test_a_wait_names_its_subject_and_last_error():
    with pytest.raises(TimeoutError, match="waited 0 s for a number") as caught:
        wait_until(lambda: int("x"), "a number", timeout=0, ignore=(ValueError,))
    assert isinstance(caught.value.__cause__, ValueError)


KEPT = {
    "KUBECONFIG": False,
    "KUBERNETES_SERVICE_HOST": False,
    "GATEHOUSE_DATA_DIR": False,
    "DATABASE_URL": False,
    "REDIS_URL": False,
    "PGHOSTADDR": False,
    "https_proxy": False,
    "HTTP_PROXY": False,
    "SSL_CERT_FILE": True,
    "CI": True,
}


@pytest.mark.parametrize("name, kept", KEPT.items())
def test_clean_environment(monkeypatch, name, kept):
    monkeypatch.setenv(name, "value")
    assert (name in clean_environment()) == kept


def test_another_process_is_not_given_a_port_that_nobody_listens_on_yet():
    taken = free_port()
    script = f"""
from unittest import mock
from devtools.process import free_port
with mock.patch("secrets.randbelow", side_effect=[{taken - 20000}, *range(12000)]):
    print(free_port())
"""
    given = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout
    assert int(given) != taken
