"""How a command tells of bad input, and warns."""

import click

from admission.base.terminal import single_line

BAD_INPUT = 2


class BadInput(click.ClickException):
    exit_code = BAD_INPUT


def warn(*warnings: object) -> None:
    for warning in dict.fromkeys(map(str, warnings)):
        click.echo(f"Warning: {single_line(warning)}", err=True)
