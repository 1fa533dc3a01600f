"""A throwaway Redis on loopback. It saves nothing, so a restart loses every message."""

import signal

import redis

from devtools.process import Server
from devtools.programs import program


class Redis(Server):
    @property
    def url(self) -> str:
        return f"redis://127.0.0.1:{self.port}/0"

    def client(self) -> redis.Redis:
        return redis.Redis.from_url(self.url)

    def start(self) -> None:
        process = self._spawn(
            program("redis-server"),
            *("--bind", "127.0.0.1", "--port", str(self.port), "--save", ""),
            stop_signal=signal.SIGTERM,
        )
        with self.client() as client:
            process.wait_ready(client.ping, ignore=(redis.ConnectionError, redis.TimeoutError))
