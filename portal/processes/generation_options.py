"""The flags for generated objects, of the commands that run workers."""

import functools
from typing import Any

import click

from portal.config import config
from portal.config.sections import GenerationSettings
from portal.flags.decorators import Command

_DEFAULTS = GenerationSettings.model_construct()
_SECONDS = click.FloatRange(1, 86_400)


def generation_options(function: Command) -> Command:
    """The flags become `config.generation`."""

    @click.option("--adopt-kyverno", is_flag=True, help="Take over the objects that Kyverno generated.")
    @click.option(
        "--write-rate",
        type=click.FloatRange(1, 10_000),
        default=_DEFAULTS.write_rate,
        help="The most objects that are generated, changed or removed in a second.",
    )
    @click.option(
        "--sync-seconds",
        type=_SECONDS,
        default=_DEFAULTS.sync_seconds,
        help="How often synchronized objects are compared with their sources.",
    )
    @click.option(
        "--reconcile-seconds",
        type=_SECONDS,
        default=_DEFAULTS.reconcile_seconds,
        help="How often the cluster is searched for triggers that were missed.",
    )
    @functools.wraps(function)
    def wrapper(**given: Any) -> Any:
        flags = {name: given.pop(name) for name in GenerationSettings.model_fields}
        config.generation = _DEFAULTS.model_copy(update=flags)
        return function(**given)

    return wrapper
