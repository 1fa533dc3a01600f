"""A line on the terminal that shows a long run going on, and keeps out of the way of its output."""

import sys
import time

import click

_INTERVAL_SECONDS = 0.25
_ERASE = "\r\x1b[K"


class Progress:
    """Silent where standard error is no terminal, and for runs that end at once."""

    def __init__(self) -> None:
        self._due = time.monotonic() + _INTERVAL_SECONDS if sys.stderr.isatty() else float("inf")
        self._shown = False

    def show(self, text: str) -> None:
        if (now := time.monotonic()) >= self._due:
            self._due, self._shown = now + _INTERVAL_SECONDS, True
            click.echo(_ERASE + text, err=True, nl=False)

    def echo(self, text: str, *, err: bool = False) -> None:
        if not text:
            return
        if err or sys.stdout.isatty():
            self.close()
        click.echo(text, err=err, nl=False)

    def close(self) -> None:
        if self._shown:
            self._shown = False
            click.echo(_ERASE, err=True, nl=False)
