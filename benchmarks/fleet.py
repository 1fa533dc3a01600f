"""The goals of a fleet: `python -m benchmarks.fleet --clusters 200 --rows 1000000`.

The portal, the workers, PostgreSQL and Redis are real. Each agent is a thread that makes an agent's calls,
and has no webhook. The exit status is 1 if a goal is missed.
"""

import os
import sys
import tempfile
from contextlib import ExitStack

import click

from benchmarks.tables import print_targets
from devtools.environment import clear_environment
from devtools.postgres import Postgres
from devtools.redis import Redis
from portal.base.startup import start

PARTS = ("agents", "storing", "pages")


@click.command(help=__doc__)
@click.argument("parts", nargs=-1, type=click.Choice(PARTS))
@click.option("--clusters", type=click.IntRange(2), default=200)
@click.option("--rows", type=click.IntRange(2000), default=1_000_000, help="Decisions in all, for `pages`.")
def main(parts: tuple[str, ...], clusters: int, rows: int) -> None:
    clear_environment()
    with ExitStack() as stack:
        postgres, redis = stack.enter_context(Postgres()), stack.enter_context(Redis())
        variables = {
            "GATEHOUSE_DATA_DIR": stack.enter_context(tempfile.TemporaryDirectory()),
            "DATABASE_URL": postgres.create_database(),
            "REDIS_URL": redis.url,
        }
        os.environ.update(variables)
        start(create=True)
        from benchmarks.fleet_parts import Parts

        measure = Parts(clusters, rows, variables, postgres.processes[0].pid)
        targets = [target for name in parts or PARTS for target in getattr(measure, name)()]
    click.echo(f"{clusters} clusters. {len(os.sched_getaffinity(0))} cores, load {os.getloadavg()[0]:.1f}.\n")
    print_targets(targets)
    sys.exit(not all(target.reached for target in targets))


if __name__ == "__main__":
    main()
