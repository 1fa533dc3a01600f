"""The flags by which replicas outlast an outage: the standby release, and the hand-over of spools."""

from pathlib import Path

import click

standby_option = click.option(
    "--standby-dir",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="Where the Secrets with the standby release are mounted.",
)

handover_option = click.option(
    "--handover-port",
    type=click.IntRange(1, 65535),
    help="Where the replicas of one workload take each other's spools. The chart sets it.",
)
