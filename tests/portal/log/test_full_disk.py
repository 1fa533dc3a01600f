"""The whole data folder is on a small disk, which really fills up."""

import os
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import httpx
import pytest

from devtools.gatehouse import Gatehouse
from devtools.process import wait_until
from tests.admission.replay.policies import requires
from tests.support.reviews import captured
from tests.support.shared import ROOT, missing

OWN_MOUNTS = ("unshare", "-m" if os.geteuid() == 0 else "-rm")
ON_A_SMALL_DISK = 'mount -t tmpfs -o size=32m small "$TMPDIR" && exec "$@"'
CALLS = 20


@pytest.mark.servers
def test_admission_goes_on_and_every_drop_is_counted(tmp_path):
    run_with_a_small_disk("on_the_small_disk", tmp_path)


@pytest.mark.servers
def test_a_start_on_a_full_disk_enforces_the_copy(tmp_path):
    run_with_a_small_disk("start_on_the_small_disk", tmp_path)


def run_with_a_small_disk(function, tmp_path):
    (disk := tmp_path / "disk").mkdir()
    command = [*OWN_MOUNTS, "sh", "-c", ON_A_SMALL_DISK, "sh"]
    options = {
        "env": os.environ | {"TMPDIR": str(disk), "ROOMY": str(tmp_path)},
        "cwd": ROOT,
    }
    if not shutil.which("unshare") or subprocess.run([*command, "true"], **options).returncode:
        missing("permission to mount under `unshare`")
    assert (
        subprocess.run([*command, sys.executable, "-m", __spec__.name, function], **options).returncode == 0
    )


def fill(path):
    with suppress(OSError), path.open("ab", buffering=0) as file:
        while True:
            file.write(bytes(4096))


def verdicts(server):
    """Those of a denied and an allowed request."""
    return [server.review(captured(), phase)["allowed"] for phase in ("validate", "mutate")]


def on_the_small_disk():
    with Gatehouse("--workers=1") as server:
        server.publish(requires("no-such-label"))
        ballast = server.folder / "ballast"
        for _ in range(CALLS):
            fill(ballast)  # again, as the server frees a block now and then
            assert verdicts(server) == [False, True]
        assert server.status("/readyz").is_success

        def says_so():
            fill(ballast)
            return "disk is full" in httpx.get(server.portal_url, trust_env=False).text

        wait_until(says_so, "the page of the copy", ignore=(httpx.TransportError,))
        assert server.metric("gatehouse_database_up") == 0
        dropped = server.metric("gatehouse_spool_dropped_total", reason="disk_full")
        assert dropped > 0
        ballast.unlink()
        wait_until(
            lambda: server.metric("gatehouse_database_up"), "the portal", ignore=(httpx.TransportError,)
        )
        wait_until(lambda: len(server.decisions()) == 2 * CALLS - dropped, "what was not dropped")
        wait_until(lambda: "disk was full" in server.portal.get("/admin/log/gap/").text, "the gap")
        wait_until(
            lambda: verdicts(server) and len(server.decisions()) > 2 * CALLS - dropped, "new decisions"
        )


def start_on_the_small_disk():
    with Gatehouse("--workers=1") as server:
        server.publish(requires("no-such-label"))
        server.stop()
        elsewhere = Path(os.environ["ROOMY"], "serve.log")
        (server.folder / "serve.log").unlink()
        (server.folder / "serve.log").symlink_to(elsewhere)
        fill(ballast := server.folder / "ballast")
        server.start()
        assert verdicts(server) == [False, True]
        assert "disk is full" in httpx.get(server.portal_url, trust_env=False).text
        assert "Traceback" not in server.process.output()
        ballast.unlink()
        wait_until(
            lambda: server.metric("gatehouse_database_up"), "the portal", ignore=(httpx.TransportError,)
        )


if __name__ == "__main__":
    globals()[sys.argv[1]]()
