"""A throwaway PostgreSQL on loopback."""

import os
import pwd
import secrets
import signal
import subprocess

import psycopg
from psycopg import sql

from devtools.credentials import write_certificate
from devtools.environment import clean_environment
from devtools.process import Server, run_as
from devtools.programs import program


class Postgres(Server):
    # PostgreSQL refuses to run as root.
    user = pwd.getpwnam("nobody") if os.geteuid() == 0 else None

    def __init__(self, *, tls: bool = False) -> None:
        """With `tls`, it also takes TLS, with the certificate tls.crt of its folder."""
        super().__init__()
        self._tls = tls

    def url(self, database: str = "postgres") -> str:
        return f"postgres://postgres@127.0.0.1:{self.port}/{database}"

    def create_database(self) -> str:
        """The URL of a new, empty database."""
        name = f"test_{secrets.token_hex(6)}"
        self._execute(sql.SQL("CREATE DATABASE {}").format(sql.Identifier(name)))
        return self.url(name)

    def start(self) -> None:
        if not (self.folder / "data").exists():
            self._initialise()
        process = self._spawn(
            program("postgres"),
            *("-D", "data", "-h", "127.0.0.1", "-p", str(self.port), "-k", "", "-c", "fsync=off"),
            *(("--ssl=on", "--ssl-cert-file=../tls.crt", "--ssl-key-file=../tls.key") if self._tls else ()),
            stop_signal=signal.SIGINT,  # SIGTERM would wait for clients to leave
        )
        process.wait_ready(lambda: self._execute(sql.SQL("SELECT 1")), ignore=(psycopg.OperationalError,))

    def _initialise(self) -> None:
        if self._tls:
            write_certificate(self.folder, "postgres").chmod(0o644)
            (self.folder / "tls.key").chmod(0o600)
            if self.user:
                os.chown(self.folder / "tls.key", self.user.pw_uid, self.user.pw_gid)
        options = ["--username=postgres", "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync"]
        subprocess.run(
            [program("initdb"), *options, "data"],
            cwd=self.folder,
            env=clean_environment(),
            stdout=subprocess.DEVNULL,
            check=True,
            **run_as(self.user),
        )

    def _execute(self, statement: sql.SQL | sql.Composed) -> str | None:
        with psycopg.connect(self.url(), autocommit=True) as connection:
            return connection.execute(statement).statusmessage
