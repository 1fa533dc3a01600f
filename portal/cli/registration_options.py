"""The flags that say how Gatehouse registers with the apiserver."""

import functools
from typing import Any

import click

from admission.registration.options import DEFAULT_TIMEOUT_SECONDS, BadOptions, Options, backing_hosts, words
from portal.cli.options import Command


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
                backing_hosts(),
            )
        except BadOptions as error:
            raise click.UsageError(str(error)) from None
        return function(registration=options, **flags)

    return wrapper
