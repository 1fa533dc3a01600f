"""Flags that several commands share."""

import functools
import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from admission import datadir
from admission.cluster.connection import Connection
from portal.cli import BadInput

Command = Callable[..., Any]

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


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
    """Adds --kubeconfig and --in-cluster to the `outside_options`."""

    @click.option("--kubeconfig", type=_FILE, help="The cluster to use. kubectl's own context is never used.")
    @click.option("--in-cluster", is_flag=True, help="Use the cluster that this pod runs in.")
    @outside_options
    @functools.wraps(function)
    def wrapper(kubeconfig: Path | None, in_cluster: bool, connection: Connection, **rest: Any) -> Any:
        if kubeconfig and in_cluster:
            raise click.UsageError("give --kubeconfig or --in-cluster, not both")
        return function(connection=replace(connection, kubeconfig=kubeconfig, in_cluster=in_cluster), **rest)

    return wrapper


def outside_options(function: Command) -> Command:
    """Adds the flags about hosts, Secrets and registries, which arrive as `connection`."""

    @click.option(
        "--allow-host",
        multiple=True,
        metavar="HOST[:PORT]",
        help="A host that policies may call; wildcards are allowed. Repeatable.",
    )
    @click.option(
        "--allow-secret",
        multiple=True,
        callback=_secrets,
        metavar="NAMESPACE/NAME",
        help="A Secret that policies may use as credentials; wildcards are allowed. Repeatable.",
    )
    @click.option(
        "--trust-root",
        type=_FILE,
        callback=_trust_root,
        help="A Sigstore trusted_root.json, in place of the public one.",
    )
    @click.option(
        "--registry-ca", type=_FILE, callback=_authorities, help="More CAs to trust for registries, as PEM."
    )
    @click.option("--registry-config", type=_FILE, help="A Docker config.json with logins for registries.")
    @functools.wraps(function)
    def wrapper(**flags: Any) -> Any:
        connection = Connection(
            allowed_hosts=_words(flags.pop("allow_host")),
            allowed_secrets=flags.pop("allow_secret"),
            **{name: flags.pop(name) for name in ("trust_root", "registry_ca", "registry_config")},
        )
        return function(connection=connection, **flags)

    return wrapper


registry_option = click.option(
    "--registry", is_flag=True, help="Read images and signatures from registries, with Docker's logins."
)


def for_local_run(connection: Connection, registry: bool) -> Connection:
    """`test` and `apply` read registries only when asked, and then as the user who runs them."""
    own = Path(os.environ.get("DOCKER_CONFIG") or Path.home() / ".docker", "config.json")
    config = connection.registry_config or (own if registry and own.is_file() else None)
    return replace(connection, reads_registries=registry, registry_config=config)


def _words(texts: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(word for text in texts for word in text.replace(",", " ").split())


def _secrets(_context: click.Context, _option: click.Parameter, texts: tuple[str, ...]) -> tuple[str, ...]:
    for secret in (secrets := _words(texts)):
        if secret.count("/") != 1 or not all(secret.split("/")):
            raise click.BadParameter(f"{secret!r} is not NAMESPACE/NAME")
    return secrets


def _trust_root(_context: click.Context, _option: click.Parameter, file: Path | None) -> Path | None:
    if file:
        from admission.images.trust import parse_trust_root

        _check(file, parse_trust_root)
    return file


def _authorities(_context: click.Context, _option: click.Parameter, file: Path | None) -> Path | None:
    if file:
        from admission.images.keys import load_certificates

        _check(file, lambda content: load_certificates(content.decode(errors="replace")))
    return file


def _check(file: Path, read: Callable[[bytes], object]) -> None:
    """At the start, so that nobody learns of a bad file from a refused pod."""
    try:
        read(file.read_bytes())
    except ValueError as error:
        raise click.BadParameter(f"{file}: {error}") from None


def open_store(*, create: bool = False, migrate: bool = True) -> None:
    """Start Django on the data folder. Models can be imported after this."""
    from django.db import OperationalError

    from portal.startup import NoStore, start

    try:
        start(create=create, migrate=migrate)
    except NoStore as error:
        raise BadInput(str(error)) from None
    except (OperationalError, OSError) as error:
        raise BadInput(f"the database or the data folder cannot be opened: {error}") from None
