"""Run `gatehouse` in a new process, forked from one that has imported the libraries already.

Importing is most of a short command's time, and the tests run hundreds. Django is set up in the child,
from its own environment, as in any other run.
"""

import multiprocessing
import os
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

_PRELOADED = [
    "admission.releases.requirements",
    "admission.releases.gathering",
    "admission.policies.kyverno.policy",
    "admission.spool.lines",
    "admission.offline.trial",
    "celery.app.amqp",
    "celery.app.base",
    "devtools.warm",
    "django.contrib.admin",
    "django.contrib.postgres.fields",
    "django.core.management.commands.migrate",
    "django.db.migrations.executor",
    "django.test",
    "kombu.transport.virtual",
    "kubernetes.client.api_client",
    "kubernetes.config",
    "portal.cli",
    "portal.config",
    "psycopg",
    "xlsxwriter",
]
_STREAMS = ("stdin", "stdout", "stderr")


def run_warm(
    arguments: Sequence[str | Path],
    *,
    env: Mapping[str, str],
    cwd: Path,
    input: str = "",
    timeout: float = 240,
) -> subprocess.CompletedProcess[str]:
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(_PRELOADED)
    words = list(map(str, arguments))
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "stdin").write_text(input)
        child = context.Process(target=_run, args=(words, dict(env), cwd, folder))
        child.start()
        child.join(timeout)
        if child.exitcode is None:
            child.kill()
            raise subprocess.TimeoutExpired(words, timeout)
        output, errors = ((folder / stream).read_text() for stream in _STREAMS[1:])
    return subprocess.CompletedProcess(words, child.exitcode, output, errors)


def _run(words: list[str], env: dict[str, str], cwd: Path, folder: Path) -> None:
    from portal.cli import main

    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    for number, stream in enumerate(_STREAMS):
        file = (folder / stream).open("w" if number else "r")
        os.dup2(file.fileno(), number)
        setattr(sys, stream, file)
    main(words, prog_name="gatehouse")
