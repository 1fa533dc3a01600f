"""The flags that say what a command may reach: a cluster, hosts, Secrets and registries."""

import functools
import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from admission.cluster.connection import Connection
from portal.flags.decorators import FILE, Command


def cluster_options(function: Command) -> Command:
    """Adds --kubeconfig and --in-cluster to the `outside_options`."""

    @click.option("--kubeconfig", type=FILE, help="The cluster to use. kubectl's own context is never used.")
    @click.option("--in-cluster", is_flag=True, help="Use the cluster that this pod runs in.")
    @outside_options
    @functools.wraps(function)
    def wrapper(kubeconfig: Path | None, in_cluster: bool, connection: Connection, **rest: Any) -> Any:
        if kubeconfig and in_cluster:
            raise click.UsageError("give --kubeconfig or --in-cluster, not both")
        if kubeconfig or in_cluster:
            from portal.config import config  # too slow to import for `apply` on files

            connection = replace(connection, kubeconfig=kubeconfig, in_cluster=in_cluster, own=config.own)
        return function(connection=connection, **rest)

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
        callback=namespaced_names,
        metavar="NAMESPACE/NAME",
        help="A Secret that policies may use as credentials; wildcards are allowed. Repeatable.",
    )
    @click.option(
        "--trust-root",
        type=FILE,
        callback=_trust_root,
        help="A Sigstore trusted_root.json, in place of the public one.",
    )
    @click.option(
        "--registry-ca", type=FILE, callback=_authorities, help="More CAs to trust for registries, as PEM."
    )
    @click.option("--registry-config", type=FILE, help="A Docker config.json with logins for registries.")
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
    return tuple(" ".join(texts).replace(",", " ").split())


def namespaced_names(
    _context: click.Context, _option: click.Parameter, texts: tuple[str, ...]
) -> tuple[str, ...]:
    for name in (names := _words(texts)):
        if name.count("/") != 1 or not all(name.split("/")):
            raise click.BadParameter(f"{name!r} is not NAMESPACE/NAME")
    return names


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
