"""Child processes that never outlive their parent, free ports, and waiting."""

import fcntl
import os
import pwd
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, Self, TypeVar

from devtools.environment import clean_environment

T = TypeVar("T")

# Far more than any server needs, so that a heavily loaded machine is slow and not broken.
STARTUP_SECONDS = 240

_ports_given: set[int] = set()


def free_port() -> int:
    """A loopback port below the ephemeral range, where no client can take it during a restart."""
    while True:
        port = 20000 + secrets.randbelow(12000)
        if port not in _ports_given:
            _ports_given.add(port)
            with socket.socket() as probe, suppress(OSError):
                fcntl.lockf(_port_locks(), fcntl.LOCK_EX | fcntl.LOCK_NB, 1, port)
                probe.bind(("127.0.0.1", port))
                return port


@cache
def _port_locks() -> int:
    """A byte of this file for each port, so that no other test process takes one before its server starts."""
    return os.open(Path(tempfile.gettempdir(), f"gatehouse-ports-{os.getuid()}"), os.O_CREAT | os.O_WRONLY)


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        probe.settimeout(5)
        return probe.connect_ex(("127.0.0.1", port)) == 0


def wait_until(
    probe: Callable[[], T | None],
    what: str = "the condition",
    *,
    timeout: float = 60,
    ignore: tuple[type[Exception], ...] = (),
) -> T:
    """The first true result of `probe`. An exception listed in `ignore` means "not yet"."""
    deadline = time.monotonic() + timeout
    while True:
        cause = None
        try:
            if result := probe():
                return result
        except ignore as error:
            cause = error
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout:g} s for {what}") from cause
        time.sleep(0.1)


def run_as(user: pwd.struct_passwd | None) -> dict[str, Any]:
    """The arguments that make `subprocess` switch to `user`, if there is one."""
    return {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": []} if user else {}


class Process:
    """A running program with a clean environment, its own process group, and its output in a file."""

    def __init__(
        self,
        command: Sequence[str | Path],
        log: Path,
        *,
        env: Mapping[str, str] | None = None,
        cwd: Path | None = None,
        user: pwd.struct_passwd | None = None,
        stop_signal: signal.Signals = signal.SIGTERM,
    ) -> None:
        self.name = Path(command[0]).name
        self.log = log
        self._stop_signal = stop_signal
        with log.open("ab") as output:
            self.popen = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                env=clean_environment(**(env or {})),
                cwd=cwd,
                start_new_session=True,
                **run_as(user),
            )
        # The guard's input closes however we end, even by SIGKILL. Unlike Linux's parent-death
        # signal, this reaches grandchildren and does not fire when the starting thread ends.
        self._guard = subprocess.Popen(
            ["sh", "-c", 'read -r _; kill -s KILL -- "-$0"', str(self.pid)],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )

    @property
    def pid(self) -> int:
        return self.popen.pid

    def output(self) -> str:
        return self.log.read_text(errors="replace")

    def wait_ready(self, probe: Callable[[], object], ignore: tuple[type[Exception], ...] = ()) -> None:
        """Wait for `probe`, but give up at once, with the end of the log, if the program exits."""
        try:
            wait_until(
                lambda: self.popen.poll() is not None or probe(),
                f"{self.name} to be ready",
                timeout=STARTUP_SECONDS,
                ignore=ignore,
            )
        except TimeoutError as error:
            error.add_note(self.output()[-2000:])
            raise
        if self.popen.returncode is not None:
            raise RuntimeError(f"{self.name} exited with {self.popen.returncode}:\n{self.output()[-2000:]}")

    def stop(self, grace: float = 30) -> int:
        """Signal the program, kill what remains of its group after `grace`, and give its exit status."""
        self.popen.send_signal(self._stop_signal)
        with suppress(subprocess.TimeoutExpired):
            self.popen.wait(grace)
        if self._guard.returncode is None:
            self._guard.communicate()
        return self.popen.wait()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()


class Server(ABC):
    """A throwaway service. Its port and data last until the `with` block ends, across stops and starts."""

    user: pwd.struct_passwd | None = None

    def __init__(self) -> None:
        self.port = free_port()
        self.processes: list[Process] = []

    @abstractmethod
    def start(self) -> None:
        """Start, and return once the service answers."""

    def stop(self) -> None:
        while self.processes:
            self.processes.pop().stop()

    def restart(self) -> None:
        self.stop()
        self.start()

    def _spawn(self, path: Path, *args: str | Path, stop_signal: signal.Signals) -> Process:
        log = self.folder / f"{path.name}.log"
        process = Process([path, *args], log, cwd=self.folder, user=self.user, stop_signal=stop_signal)
        self.processes.append(process)
        return process

    def __enter__(self) -> Self:
        self.folder = Path(tempfile.mkdtemp(prefix=f"gatehouse-{type(self).__name__.lower()}-"))
        try:
            if self.user:
                os.chown(self.folder, self.user.pw_uid, self.user.pw_gid)
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        shutil.rmtree(self.folder)
