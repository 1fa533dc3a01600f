"""The flags that say how Gatehouse registers with the apiserver."""

import functools
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click

from admission.base.errors import LookupFailed
from admission.cluster.api import Api
from admission.cluster.connection import Connection
from admission.registration.names import installation_in
from admission.registration.options import (
    DEFAULT_TIMEOUT_SECONDS,
    KYVERNO_CONFIG,
    BadOptions,
    Options,
    words,
)
from admission.registration.removal import ALL
from portal.config import config
from portal.flags.decorators import Command
from portal.flags.errors import BadInput


def registration_options(function: Command) -> Command:
    """Adds the flags, which arrive as `registration`."""

    @click.option("--webhook-url", metavar="URL", help="Where the apiserver reaches a webhook outside it.")
    @click.option(
        "--webhook-service",
        metavar="NAMESPACE/NAME[:PORT]",
        help="The Service of a webhook inside the cluster.",
    )
    @click.option(
        "--own-namespace", metavar="NAME", help="The namespace that Gatehouse runs in, which is excluded."
    )
    @click.option(
        "--exclude-namespace",
        multiple=True,
        metavar="NAME",
        help="A further namespace whose requests are never sent. Repeatable.",
    )
    @click.option(
        "--include-namespace",
        multiple=True,
        metavar="NAME",
        help="Send the requests of a namespace that is excluded by default. Repeatable.",
    )
    @click.option(
        "--webhook-timeout",
        type=int,
        default=DEFAULT_TIMEOUT_SECONDS,
        metavar="SECONDS",
        help="How long the apiserver waits for a verdict, from 1 to 30.",
    )
    @click.option(
        "--record-kind",
        multiple=True,
        metavar="KIND[.GROUP]",
        help="Record this kind's requests before any policy covers it. Repeatable.",
    )
    @click.option(
        "--cluster-policies",
        is_flag=True,
        help="Take policies from the cluster, where kubectl, Argo CD or Flux applies them.",
    )
    @click.option(
        "--shadow",
        is_flag=True,
        help="Run beside Kyverno: follow its policies with everything in audit, and write only the hooks.",
    )
    @click.option(
        "--exception-namespace",
        multiple=True,
        metavar="NAME",
        help="A namespace whose exceptions count, or * for all. Repeatable.",
    )
    @click.option(
        "--kyverno-config",
        metavar="NAMESPACE/NAME",
        help=f"Follow the exclusions in this ConfigMap. With --shadow it is {KYVERNO_CONFIG} by default.",
    )
    @functools.wraps(function)
    def wrapper(**flags: Any) -> Any:
        try:
            options = Options(
                flags.pop("webhook_url") or "",
                flags.pop("webhook_service") or "",
                flags.pop("own_namespace") or "",
                words(*flags.pop("exclude_namespace")),
                words(*flags.pop("include_namespace")),
                flags.pop("webhook_timeout"),
                words(*flags.pop("record_kind")),
                config.backing_hosts,
                flags.pop("cluster_policies"),
                flags.pop("shadow"),
                words(*flags.pop("exception_namespace")),
                flags.pop("kyverno_config") or "",
            )
        except BadOptions as error:
            raise click.UsageError(str(error)) from None
        if options.follows and "connection" in flags and not flags["connection"].has_cluster:
            raise click.UsageError("--cluster-policies and --shadow need --kubeconfig or --in-cluster")
        return function(registration=options, **flags)

    return wrapper


def installation_option(function: Command) -> Command:
    def check(_context: click.Context, _option: click.Parameter, value: str) -> str:
        if not re.fullmatch(r"[-a-z0-9]{1,63}", value):
            raise click.BadParameter("write the id as it stands in a configuration's name, after gatehouse-")
        return installation_in(value)

    return click.option(
        "--installation", default=ALL, metavar="ID", callback=check, help="Act on one installation only."
    )(function)


@contextmanager
def opened_api(connection: Connection) -> Iterator[Api]:
    """For a command, where a cluster that cannot be reached is bad input."""
    try:
        with Api(connection) as api:
            yield api
    except LookupFailed as error:
        raise BadInput(str(error)) from None
