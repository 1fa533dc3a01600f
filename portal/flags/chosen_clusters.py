"""--cluster, for the commands that take one cluster or many."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

import click

from admission.base.errors import Invalid, describe
from portal.flags.errors import BadInput

if TYPE_CHECKING:
    from portal.clusters.models import Cluster


def _names(_context: click.Context, _option: click.Parameter, texts: tuple[str, ...]) -> tuple[str, ...]:
    names = " ".join(texts).replace(",", " ").split()
    if texts and not names:
        raise click.BadParameter("it is empty; name a cluster, or leave it out for all")
    return tuple(dict.fromkeys(names))


clusters_option = click.option(
    "--cluster",
    "cluster_names",
    multiple=True,
    metavar="NAME",
    callback=_names,
    help="Only this cluster of the fleet. Repeatable.",
)


def chosen_clusters(names: Iterable[str]) -> list["Cluster"]:
    """With no name, all that have not been removed. Open the store first."""
    from portal.people.access import local_access
    from portal.people.clusters import choose_clusters

    try:
        return choose_clusters(local_access(), names)
    except Invalid as invalid:
        raise BadInput(describe("--cluster", invalid.errors[0].cause, invalid.errors[0].fix)) from None
