"""A throwaway PgBouncer on loopback, in transaction mode. conda-forge has none, so it is the system's."""

import os
import shutil
import signal
from pathlib import Path

from devtools.postgres import Postgres
from devtools.process import Server, is_listening


def pgbouncer_path() -> Path | None:
    found = shutil.which("pgbouncer", path=f"{os.environ.get('PATH', '')}:/usr/sbin")
    return Path(found) if found else None


class PgBouncer(Server):
    """It wipes a session after each transaction, so whatever counts on one fails every time."""

    user = Postgres.user

    def __init__(self, behind: Postgres) -> None:
        super().__init__()
        self._behind = behind

    def pooled(self, url: str) -> str:
        """The same database, by way of the pooler."""
        return url.replace(f":{self._behind.port}/", f":{self.port}/")

    def start(self) -> None:
        settings = {
            "listen_addr": "127.0.0.1",
            "listen_port": self.port,
            "unix_socket_dir": "",
            "auth_type": "any",
            "pool_mode": "transaction",
            "server_reset_query": "DISCARD ALL",
            "server_reset_query_always": 1,
        }
        lines = [
            *("[databases]", f"* = host=127.0.0.1 port={self._behind.port} user=postgres", "[pgbouncer]"),
            *(f"{name} = {value}" for name, value in settings.items()),
        ]
        (file := self.folder / "pgbouncer.ini").write_text("\n".join(lines) + "\n")
        file.chmod(0o644)
        process = self._spawn(pgbouncer_path() or Path("pgbouncer"), file, stop_signal=signal.SIGKILL)
        process.wait_ready(lambda: is_listening(self.port))
