"""The flag for the standby release."""

from pathlib import Path

import click

standby_option = click.option(
    "--standby-dir",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="Where the Secrets with the standby release are mounted.",
)
