"""Calls over TLS on connections that stay open, as the apiserver makes them.

The client shares the machine with the servers, and httpx would take more CPU for a call than they do.
"""

import socket
import ssl
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from statistics import quantiles
from typing import NamedTuple

import orjson

CONNECTIONS = 8
PACED_CONNECTIONS = 32


@dataclass(frozen=True)
class Endpoint:
    port: int
    path: str
    trust: ssl.SSLContext
    headers: str = ""
    """Further lines, each with its end."""


class Answer(NamedTuple):
    status: int
    body: bytes
    seconds: float

    @property
    def response(self) -> dict[str, object]:
        return dict(orjson.loads(self.body)["response"])


def send(
    endpoint: Endpoint, bodies: Iterable[bytes], *, connections: int = CONNECTIONS, rate: float = 0
) -> list[Answer]:
    """The answers, in the order of the bodies.

    With a `rate`, each call has its moment, and its time counts from then even if no connection was free.
    """
    calls = enumerate(bodies)
    opened = [_Connection(endpoint) for _ in range(connections)]
    start = time.perf_counter()

    def work(connection: _Connection) -> list[tuple[int, Answer]]:
        answers = []
        with connection.socket, connection.reader:
            for index, body in calls:
                due = start + index / rate if rate else time.perf_counter()
                if (early := due - time.perf_counter()) > 0:
                    time.sleep(early)
                answers.append((index, Answer(*connection.post(body), time.perf_counter() - due)))
        return answers

    with ThreadPoolExecutor(connections) as pool:
        return [answer for _, answer in sorted(pair for some in pool.map(work, opened) for pair in some)]


def answered(answers: list[Answer]) -> list[Answer]:
    if failed := [answer for answer in answers if answer.status != 200]:
        raise SystemExit(f"{len(failed)} calls failed, the first with {failed[0].status}: {failed[0].body!r}")
    return answers


def percentile(answers: Iterable[Answer], rank: int) -> float:
    return quantiles((answer.seconds for answer in answers), n=100, method="inclusive")[rank - 1]


class _Connection:
    def __init__(self, endpoint: Endpoint) -> None:
        plain = socket.create_connection(("127.0.0.1", endpoint.port), timeout=60)
        plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.socket = endpoint.trust.wrap_socket(plain, server_hostname="127.0.0.1")
        self.reader = self.socket.makefile("rb")
        self._head = (
            f"POST {endpoint.path} HTTP/1.1\r\nHost: 127.0.0.1\r\n{endpoint.headers}"
            "Content-Type: application/json\r\nContent-Length: "
        ).encode()

    def post(self, body: bytes) -> tuple[int, bytes]:
        self.socket.sendall(b"%b%d\r\n\r\n%b" % (self._head, len(body), body))
        if not (first := self.reader.readline()):
            raise ConnectionError("the server closed the connection")
        length = None
        while line := self.reader.readline().strip():
            if line.lower().startswith(b"content-length:"):
                length = int(line.partition(b":")[2])
        return int(first.split()[1]), b"".join(self._chunks()) if length is None else self.reader.read(length)

    def _chunks(self) -> Iterator[bytes]:
        while size := int(self.reader.readline(), 16):
            yield self.reader.read(size + 2)[:-2]
        self.reader.readline()
