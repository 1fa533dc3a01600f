"""The servers under load, and what their processes spend."""

import signal
import sqlite3
import ssl
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import psutil

from admission.base.data_folder import DataDir
from admission.spool import segments
from benchmarks.load import Endpoint, answered, send
from devtools.gatehouse import Gatehouse
from devtools.process import Server, is_listening, wait_until
from devtools.programs import program
from portal.deployment.certificates import certificate_in

WEBHOOK = "gh-webhook"


class Opa(Server):
    def __init__(self, rego: Path, *flags: str) -> None:
        super().__init__()
        self._flags = flags
        self._rego = rego.resolve()

    def start(self) -> None:
        pair = certificate_in(self.folder, ())
        self._spawn(
            program("opa"),
            *("run", "--server", "--skip-version-check", "--log-level=error"),
            f"--addr=https://127.0.0.1:{self.port}",
            f"--tls-cert-file={pair.certificate}",
            f"--tls-private-key-file={pair.key}",
            *self._flags,
            self._rego,
            stop_signal=signal.SIGKILL,
        ).wait_ready(lambda: is_listening(self.port))

    def trust(self) -> ssl.SSLContext:
        return ssl.create_default_context(cafile=self.folder / "ca.crt")


@dataclass
class Contender:
    """A server, with the sums of its measurements so far."""

    name: str
    server: Gatehouse | Opa
    phase: str = "validate"
    calls: int = 0
    highest_rate: float = 0
    spent: dict[str, float] = field(default_factory=dict)
    """CPU seconds, by the name of the process."""

    @property
    def endpoint(self) -> Endpoint:
        path = "/v0/data/bench/review" if isinstance(self.server, Opa) else f"/{self.phase}?timeout=10s"
        return Endpoint(self.server.port, path, self.server.trust())

    @property
    def cpu(self) -> float:
        """Of all its processes, for a review."""
        return sum(self.spent.values()) / self.calls

    @property
    def answering_cpu(self) -> float:
        return self.cpu if isinstance(self.server, Opa) else self.spent[WEBHOOK] / self.calls

    def processes(self) -> list[psutil.Process]:
        first = psutil.Process(self.server.processes[0].pid)
        return [first, *first.children(recursive=True)]

    def verdicts(self, bodies: list[bytes]) -> list[object]:
        answers = answered(send(self.endpoint, bodies))
        self.settle()
        return [answer.response["allowed"] for answer in answers]

    def measure(self, bodies: list[bytes]) -> None:
        """As fast as it answers."""
        with self.counting(len(bodies)):
            started = time.perf_counter()
            answered(send(self.endpoint, bodies))
            self.highest_rate = max(self.highest_rate, len(bodies) / (time.perf_counter() - started))

    @contextmanager
    def counting(self, calls: int) -> Iterator[None]:
        """The CPU counts until every decision is stored and has given its findings."""
        before = self._cpu_seconds()
        yield
        self.settle()
        self.calls += calls
        for name, seconds in self._cpu_seconds().items():
            self.spent[name] = self.spent.get(name, 0) + seconds - before.get(name, 0)

    def settle(self) -> None:
        if isinstance(self.server, Gatehouse):
            wait_until(partial(_has_caught_up, self.server), "the log to catch up", timeout=600)

    def bytes_stored(self) -> int:
        """All of its database, with the indexes and the findings."""
        assert isinstance(self.server, Gatehouse)
        with closing(sqlite3.connect(DataDir(self.server.data).database)) as database:
            pages, free, size = (
                database.execute(f"PRAGMA {name}").fetchone()[0]
                for name in ("page_count", "freelist_count", "page_size")
            )
        return int((pages - free) * size)

    def _cpu_seconds(self) -> dict[str, float]:
        seconds: dict[str, float] = defaultdict(float)
        for process in self.processes():
            seconds[process.name()] += sum(process.cpu_times()[:2])
        return seconds


def _has_caught_up(gatehouse: Gatehouse) -> bool:
    """Asks no process of the server, whose CPU is being counted."""
    data = DataDir(gatehouse.data)
    # Each worker keeps one segment open for what it might have to drop.
    if not all(name.endswith(segments.DROPS) for name in segments.names_in(data.spool)):
        return False
    with closing(sqlite3.connect(data.database)) as database:
        return not database.execute("SELECT 1 FROM findings_backlog").fetchall()


def require_agreement(verdicts: Mapping[str, Sequence[object]]) -> None:
    (first, expected), *others = verdicts.items()
    for name, given in others:
        if differing := [index for index, verdict in enumerate(given) if verdict != expected[index]]:
            raise SystemExit(f"{name} and {first} disagree on the manifests numbered {differing[:10]}")
