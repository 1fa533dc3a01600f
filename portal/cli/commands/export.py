"""`gatehouse export`: the stored documents, in a form that `import` reads back."""

from typing import BinaryIO

import click

from portal.cli import BadInput
from portal.cli.options import data_dir_option, open_store


@click.command("export")
@data_dir_option
@click.option("--release", metavar="NUMBER|live", help="Export this release instead of the drafts.")
@click.option("-o", "--output", type=click.File("wb", lazy=True), default="-", help="Write to this file.")
def command(release: str | None, output: BinaryIO) -> None:
    """Print every policy, chain and exception as YAML, each with its author's own text."""
    open_store()
    from portal.store.drafts import draft_contents
    from portal.store.releases import live_number, release_contents

    last = live_number()
    if release is None:
        contents = draft_contents()
    elif release == "live" or (release.isdecimal() and int(release) <= last):
        contents = release_contents(last if release == "live" else int(release))
    else:
        raise BadInput(f"there is no release {release!r}; give a number up to {last}, or live")
    output.write(contents.export().encode())
