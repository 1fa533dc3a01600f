"""The flags for deleting, of the commands that run workers."""

import functools
from typing import Any

import click

from admission.registration.options import words
from portal.config import config
from portal.config.sections import CleanupSettings, check_kinds
from portal.flags.decorators import Command

_DEFAULTS = CleanupSettings.model_construct()


def cleanup_options(function: Command) -> Command:
    """The flags become `config.cleanup`."""

    @click.option(
        "--ttl-kind",
        multiple=True,
        metavar="KIND[.GROUP]",
        help="Delete objects of this kind when their cleanup.kyverno.io/ttl label says so. Repeatable.",
    )
    @click.option(
        "--delete-rate",
        type=click.FloatRange(0.1, 1000),
        default=_DEFAULTS.delete_rate,
        help="The most objects that policies delete in a second.",
    )
    @functools.wraps(function)
    def wrapper(ttl_kind: tuple[str, ...], delete_rate: float, **given: Any) -> Any:
        try:
            kinds = check_kinds(words(*ttl_kind))
        except ValueError as error:
            raise click.BadParameter(str(error), param_hint="--ttl-kind") from None
        if kinds and not given["registration"].follows:
            raise click.UsageError("--ttl-kind needs --cluster-policies or --shadow")
        config.cleanup = config.cleanup.model_copy(update={"ttl_kind": kinds, "delete_rate": delete_rate})
        return function(**given)

    return wrapper
