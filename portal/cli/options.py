"""Flags that several commands share."""

import functools
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from admission import datadir
from admission.cluster.connection import Connection
from portal.cli import BadInput

Command = Callable[..., Any]


def data_dir_option(function: Command) -> Command:
    """Adds --data-dir. It goes into the environment, where settings and child processes read it."""

    def remember(_context: click.Context, _option: click.Parameter, value: Path) -> None:
        os.environ[datadir.VARIABLE] = str(value.resolve())

    return click.option(
        "--data-dir",
        type=click.Path(file_okay=False, path_type=Path),
        default=datadir.DEFAULT,
        callback=remember,
        expose_value=False,
        help="The folder of the embedded database, the spool and the certificates.",
    )(function)


def cluster_options(function: Command) -> Command:
    """Adds --kubeconfig, --in-cluster and --allow-host, which arrive as `connection`."""

    @click.option(
        "--kubeconfig",
        type=click.Path(exists=True, dir_okay=False, path_type=Path),
        help="The cluster to use. kubectl's own context is never used.",
    )
    @click.option("--in-cluster", is_flag=True, help="Use the cluster that this pod runs in.")
    @click.option(
        "--allow-host",
        multiple=True,
        metavar="HOST[:PORT]",
        help="A host that policies may call; wildcards are allowed. Repeatable.",
    )
    @functools.wraps(function)
    def wrapper(kubeconfig: Path | None, in_cluster: bool, allow_host: tuple[str, ...], **rest: Any) -> Any:
        if kubeconfig and in_cluster:
            raise click.UsageError("give --kubeconfig or --in-cluster, not both")
        hosts = tuple(host for text in allow_host for host in text.replace(",", " ").split())
        return function(connection=Connection(kubeconfig, in_cluster, hosts), **rest)

    return wrapper


def open_store(*, create: bool = False) -> None:
    """Start Django on the data folder. Models can be imported after this."""
    from django.db import OperationalError

    from portal.startup import NoStore, start

    try:
        start(create=create)
    except NoStore as error:
        raise BadInput(str(error)) from None
    except (OperationalError, OSError) as error:
        raise BadInput(f"the database or the data folder cannot be opened: {error}") from None
