"""The arguments of the commands that take files of policies, and the reading of those files."""

import re
from collections.abc import Sequence
from pathlib import Path

import click

from admission.base.errors import Invalid
from admission.releases.document_kinds import mistakes_in
from admission.releases.gathering import Gathered, gather_policies
from admission.rule import Mode
from portal.flags.decorators import stacked
from portal.flags.errors import warn


def _mode(_context: click.Context, _option: click.Parameter, text: str | None) -> Mode | None:
    return Mode(text) if text else None


def _source(_context: click.Context, _option: click.Parameter, text: str) -> str:
    if not re.fullmatch(r"[-\w]{0,63}", text, re.ASCII):
        raise click.BadParameter("give at most 63 letters, digits, dashes and underscores")
    return text


POLICY_PATH = click.Path(exists=True, allow_dash=True, path_type=Path)

exclude_option = click.option(
    "--exclude", multiple=True, metavar="GLOB", help="Leave out these files or folders. Repeatable."
)
mode_option = click.option(
    "--mode",
    type=click.Choice([mode.value for mode in Mode]),
    callback=_mode,
    help="Override every rule and step in the files, whose text stays unchanged.",
)
draft_options = stacked(
    click.argument("paths", nargs=-1, required=True, type=POLICY_PATH),
    mode_option,
    exclude_option,
    click.option(
        "--source",
        default="",
        metavar="NAME",
        callback=_source,
        help="What manages these files, such as git. Nothing else may then.",
    ),
    click.option("--prune", is_flag=True, help="Drop what belongs to that source and is not in the files."),
)
"""`import` and `replay` make the same draft from the same words."""


def read_policies(paths: Sequence[Path], exclude: Sequence[str] = ()) -> Gathered:
    """If a file cannot be read, the mistakes in the others are raised with it, so that one run tells all."""
    gathered = gather_policies(paths, exclude=exclude)
    if gathered.errors:
        warn(*gathered.warnings)
        raise Invalid([*gathered.errors, *mistakes_in(gathered.documents)])
    return gathered
