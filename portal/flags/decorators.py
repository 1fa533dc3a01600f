"""What the modules of flags are built from."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

Command = Callable[..., Any]

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


def stacked(*decorators: Callable[[Command], Command]) -> Callable[[Command], Command]:
    """One decorator for several, in the order in which they would stand above a function."""
    return lambda function: functools.reduce(lambda f, decorate: decorate(f), reversed(decorators), function)
