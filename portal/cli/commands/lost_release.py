"""`gatehouse lost-release`: deal with a release that is in force, and that the database lacks."""

import click

from admission.base.terminal import single_line
from admission.releases.disk_copy import copy_in
from portal.config import config
from portal.flags.database import data_dir_option, open_store
from portal.flags.errors import BadInput
from portal.flags.fleet import cluster_option, named_cluster


@click.command("lost-release")
@click.argument("action", type=click.Choice(["show", "export", "import", "discard"]), default="show")
@click.argument("number", type=click.IntRange(1, 2**31 - 1), required=False)
@cluster_option
@data_dir_option
def command(action: str, number: int | None, cluster_name: str | None) -> None:
    """Import or discard the release in force, after the database was emptied, restored or swapped.

    Until then its copy stays in force, and nothing can be published. `import` publishes exactly what the
    copy holds. `discard` puts the database's newest release in force. `export` prints the copy as YAML.
    NUMBER chooses among several; the default is the highest. `show` exits with 1 while one waits.
    """
    data = config.data
    open_store(create=copy_in(data) is not None)
    from portal.people.access import local_access
    from portal.registration import lost_releases, recovery
    from portal.registration.models import LostRelease

    cluster = named_cluster(cluster_name)
    lost_releases.notice_folder(cluster, data)
    if action == "show":
        for row in (rows := lost_releases.pending(cluster)):
            held = "its copy is in force" if row.copy else "no copy of it has been found yet"
            click.echo(single_line(f"The database lacks release {row.number} of {row.found_in}; {held}."))
        click.echo("Import or discard it." if rows else "The database has every release that was in force.")
        raise click.exceptions.Exit(int(bool(rows)))
    # What was discarded by mistake can still be exported.
    rows = (
        LostRelease.objects.filter(cluster=cluster)
        if action == "export" and not lost_releases.pending(cluster)
        else lost_releases.pending(cluster)
    )
    if (chosen := (rows.filter(number=number) if number else rows).first()) is None:
        raise BadInput(f"release {number} is not lost" if number else "no release is lost")
    if action == "export":
        click.echo("---\n".join(document.text for document in recovery.documents_of(chosen)), nl=False)
    elif action == "import":
        release = recovery.import_lost(chosen, by=local_access())
        click.echo(f"Published release {release.number}, with the contents of the copy.")
    else:
        live = recovery.discard_lost(chosen, by=local_access())
        effect = (
            f"Release {live} is in force." if live else "There is no release, so every request is admitted."
        )
        click.echo(f"Discarded the copy of release {chosen.number}. {effect}")
