"""A throwaway PostgreSQL on loopback."""

import os
import pwd
import secrets
import signal
import subprocess

import psycopg
from psycopg import sql

from devtools.environment import clean_environment
from devtools.process import Server, run_as
from devtools.programs import program


class Postgres(Server):
    # PostgreSQL refuses to run as root.
    user = pwd.getpwnam("nobody") if os.geteuid() == 0 else None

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
            stop_signal=signal.SIGINT,  # SIGTERM would wait for clients to leave
        )
        process.wait_ready(lambda: self._execute(sql.SQL("SELECT 1")), ignore=(psycopg.OperationalError,))

    def _initialise(self) -> None:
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
