"""The goals of the log and of replay: `python -m benchmarks.log --database postgresql --rows 1000000`.

One log is measured at a tenth of the rows and at all of them. The peer is a running webhook with one worker,
which answers such calls over TLS at each stage. The exit status is 1 if a goal is missed.
"""

import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from typing import TYPE_CHECKING

import click

from benchmarks.tables import micro, print_table
from devtools.environment import clear_environment
from devtools.gatehouse import Gatehouse
from devtools.postgres import Postgres
from devtools.redis import Redis
from portal.base.startup import start

if TYPE_CHECKING:
    from benchmarks.log_stages import Stage

PAGE_SECONDS = 0.3
EXPORT_MEGABYTES = 200
GROWTH = 12
"""For ten times the rows."""

Row = tuple[str, str, str, bool | None]
"""The measure, the goal, the figure, and whether the goal is reached."""


@click.command(help=__doc__)
@click.option("--database", type=click.Choice(["sqlite", "postgresql"]), default="sqlite")
@click.option("--rows", type=click.IntRange(2000), default=100_000, help="The number of decisions.")
def main(database: str, rows: int) -> None:
    clear_environment()
    with ExitStack() as stack:
        variables = {"GATEHOUSE_DATA_DIR": stack.enter_context(tempfile.TemporaryDirectory())}
        servers = []
        if database == "postgresql":
            postgres, redis = stack.enter_context(Postgres()), stack.enter_context(Redis())
            variables |= {"DATABASE_URL": postgres.create_database(), "REDIS_URL": redis.url}
            servers = [server.processes[0].pid for server in (postgres, redis)]
        os.environ.update(variables)
        start(create=True)
        from benchmarks.log_stages import Stages

        stages = Stages(rows, stack.enter_context(Gatehouse("--workers=1")), variables, servers)
        tenth, whole = stages.measure(rows // 10, every_draft=True), stages.measure(rows, every_draft=False)
    table = [*_goals(tenth, whole), *_growth(tenth, whole)]
    marks = {True: "yes", False: "**no**", None: ""}
    print_table(
        f"{whole.rows:,} decisions on {stages.database}",
        ("Measure", "Goal", "Figure", "Reached"),
        [(*row[:3], marks[row[3]]) for row in table],
    )
    sys.exit(any(row[3] is False for row in table))


def _goals(tenth: "Stage", whole: "Stage") -> Iterator[Row]:
    seconds, query = max((seconds, query) for query, seconds in whole.pages.items())
    figure = f"{seconds:.3f} s (`{query}`)"
    yield (
        f"The slowest of {len(whole.pages)} filtered pages",
        f"< {PAGE_SECONDS} s",
        figure,
        seconds < PAGE_SECONDS,
    )
    peak = whole.export_megabytes
    yield "A full export's peak memory", f"< {EXPORT_MEGABYTES} MB", f"{peak:.0f} MB", peak < EXPORT_MEGABYTES
    yield _rate("Storing a decision, by the clock", whole.storing.wall / whole.rows, whole.webhook.wall)
    yield _rate("Storing a decision, CPU", whole.storing.cpu / whole.rows, whole.webhook.cpu)
    for stage in (tenth, whole):
        for draft, replay in stage.replays.items():
            measure = f"Replay of {stage.rows:,} on {replay.workers} of 2 workers, {draft}: CPU a decision"
            yield _rate(measure, replay.cpu / stage.rows, stage.webhook.cpu)
    yield "A decision on disk", "", f"{whole.size // whole.rows:,} bytes", None


def _rate(measure: str, seconds: float, peer: float) -> Row:
    figure = f"{micro(seconds)}, {peer / seconds:.2f} times the webhook's rate"
    return measure, f"≤ {micro(peer)}", figure, seconds <= peer


def _growth(tenth: "Stage", whole: "Stage") -> Iterator[Row]:
    (draft,) = whole.replays
    for name, before, after in (
        ("the slowest page", max(tenth.pages.values()), max(whole.pages.values())),
        ("storing's CPU", tenth.storing.cpu, whole.storing.cpu),
        ("the export's CPU", tenth.export.cpu, whole.export.cpu),
        ("replay's CPU", tenth.replays[draft].cpu, whole.replays[draft].cpu),
    ):
        figure = f"{after / before:.1f} times ({before:,.2f} s to {after:,.2f} s)"
        yield f"Growth from {tenth.rows:,}: {name}", f"≤ {GROWTH} times", figure, after <= GROWTH * before


if __name__ == "__main__":
    main()
