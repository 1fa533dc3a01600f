"""A throwaway Redis or Sentinel on loopback. It saves nothing, so a restart loses every message."""

import signal
from pathlib import Path

import redis

from devtools.process import Server
from devtools.programs import program


class Redis(Server):
    """`settings` are lines of redis.conf. With `tls`, a folder of tls.crt and tls.key, it takes only TLS."""

    flags: tuple[str, ...] = ("--save", "")

    def __init__(self, *settings: str, password: str | None = None, tls: Path | None = None) -> None:
        super().__init__()
        self._settings, self._password, self._tls = settings, password, tls

    @property
    def url(self) -> str:
        login = f":{self._password}@" if self._password else ""
        return f"{'rediss' if self._tls else 'redis'}://{login}127.0.0.1:{self.port}/0"

    def client(self) -> redis.Redis:
        trust = {"ssl_ca_certs": str(self._tls / "tls.crt")} if self._tls else {}
        return redis.Redis.from_url(self.url, **trust)

    def start(self) -> None:
        lines = ["bind 127.0.0.1", f"port {0 if self._tls else self.port}", *self._settings]
        if self._password:
            lines.append(f"requirepass {self._password}")
        if self._tls:
            lines += [f"tls-port {self.port}", "tls-auth-clients no", "tls-replication yes"]
            lines += [f'tls-{name}-file "{self._tls}/tls.crt"' for name in ("cert", "ca-cert")]
            lines.append(f'tls-key-file "{self._tls}/tls.key"')
        (self.folder / "redis.conf").write_text("\n".join(lines) + "\n")
        process = self._spawn(program("redis-server"), "redis.conf", *self.flags, stop_signal=signal.SIGTERM)
        with self.client() as client:
            process.wait_ready(client.ping, ignore=(redis.ConnectionError, redis.TimeoutError))


class Sentinel(Redis):
    flags = ("--sentinel",)
