"""The sockets under outbound calls: to a checked address, and never past the call's deadline."""

import socket
import ssl
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from typing import Any

import httpcore

from admission.base.errors import LookupFailed
from admission.base.limits import Deadline

DEADLINE: ContextVar[Deadline] = ContextVar("deadline")
"""That of the call in progress. httpcore's own timeouts start again with every byte that trickles in."""

_WRITE_BYTES = 16_384


class GuardedBackend(httpcore.SyncBackend):
    def __init__(self, refusal: Callable[[str, int], str | None]) -> None:
        """`refusal` says why an address and port may not be connected to."""
        self._refusal = refusal
        self._resolver = ThreadPoolExecutor(8, "resolver")  # getaddrinfo takes no time limit

    def connect_tcp(self, host: str, port: int, *_args: Any, **_options: Any) -> httpcore.NetworkStream:
        """Connects to the very address that was checked, so a second DNS answer cannot slip in."""
        addresses = self._resolve(host, port)
        for address in addresses:
            if why := self._refusal(address, port):
                raise LookupFailed(f"{host} resolves to {address}, which may not be called: {why}")
        *others, last = addresses
        for address in others:
            try:
                return _Stream(super().connect_tcp(address, port, _remaining() / 2))
            except (httpcore.ConnectError, httpcore.ConnectTimeout):
                continue
        return _Stream(super().connect_tcp(last, port, _remaining()))

    def close(self) -> None:
        self._resolver.shutdown(wait=False, cancel_futures=True)

    def _resolve(self, host: str, port: int) -> list[str]:
        lookup = self._resolver.submit(socket.getaddrinfo, host, port, type=socket.SOCK_STREAM)
        try:
            return [str(entry[4][0]) for entry in lookup.result(_remaining())]
        except TimeoutError:
            lookup.cancel()
            raise httpcore.ConnectTimeout from None
        except (OSError, UnicodeError):
            raise LookupFailed(f"the name {host} does not resolve") from None


class _Stream(httpcore.NetworkStream):
    def __init__(self, stream: httpcore.NetworkStream) -> None:
        self._stream = stream

    def read(self, max_bytes: int, timeout: float | None = None) -> bytes:
        return self._stream.read(max_bytes, _remaining())

    def write(self, buffer: bytes, timeout: float | None = None) -> None:
        for start in range(0, len(buffer), _WRITE_BYTES):
            self._stream.write(buffer[start : start + _WRITE_BYTES], _remaining())

    def start_tls(
        self, ssl_context: ssl.SSLContext, server_hostname: str | None = None, timeout: float | None = None
    ) -> httpcore.NetworkStream:
        return _Stream(self._stream.start_tls(ssl_context, server_hostname, _remaining()))

    def close(self) -> None:
        self._stream.close()

    def get_extra_info(self, info: str) -> Any:
        return self._stream.get_extra_info(info)


def _remaining() -> float:
    if seconds := DEADLINE.get().remaining():
        return seconds
    raise httpcore.TimeoutException
