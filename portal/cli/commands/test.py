"""`gatehouse test`: run policies' test files, strictly."""

from collections.abc import Callable
from contextlib import closing
from pathlib import Path

import click

from admission.base.terminal import single_line
from admission.base.wildcard import wildcard_match
from admission.cluster.connection import Connection
from admission.cluster.queries import AnswerSource
from admission.offline.loading import TEST_FILES, find_tests, run_file
from admission.offline.output.rows import FORMATS, describe_row, summary
from admission.policies.suites import Row
from portal.flags.cluster import for_local_run, outside_options, registry_option
from portal.flags.errors import BAD_INPUT, BadInput, warn

Selector = Callable[[Row], bool]


def _selector(_context: click.Context, _option: click.Parameter, text: str) -> Selector:
    patterns = {}
    for term in filter(str.strip, text.split(",")):
        field, _, pattern = map(str.strip, term.partition("="))
        if field not in ("policy", "rule", "resource") or not pattern:
            raise click.BadParameter(f"{term.strip()!r} is not policy=NAME, rule=NAME or resource=NAME")
        patterns[field] = pattern

    def selects(name: str, pattern: str) -> bool:
        return not name or wildcard_match(pattern, name) or wildcard_match(pattern, name.rpartition("/")[2])

    return lambda row: all(selects(getattr(row, field), pattern) for field, pattern in patterns.items())


def _paths(context: click.Context, argument: click.Parameter, texts: tuple[str, ...]) -> tuple[Path, ...]:
    """gator's users write `library/...` for all that is below a folder."""
    existing = click.Path(exists=True)
    paths = (Path(text).parent if Path(text).name == "..." else Path(text) for text in texts)
    return tuple(Path(str(existing.convert(path, argument, context))) for path in paths)


@click.command("test")
@click.argument("paths", nargs=-1, required=True, callback=_paths)
@click.option("-o", "--output-format", "--output", type=click.Choice(["text", *FORMATS]), default="text")
@click.option("--lenient", is_flag=True, help="Accept any expected result for a rule that did not match.")
@click.option("-f", "--file-name", help="Another name for the test files.")
@click.option(
    "-t",
    "--test-case-selector",
    "selects",
    default="",
    callback=_selector,
    metavar="policy=P,rule=R,resource=N",
    help="Check only these results; wildcards are allowed.",
)
@click.option("--fail-only", is_flag=True, help="Show only the wrong results.")
@click.option("--detailed-results", is_flag=True, help="Show the engine's message for right results too.")
@click.option("--remove-color", is_flag=True, help="Use no colour on a terminal.")
@click.option("--require-tests", is_flag=True, hidden=True, expose_value=False)
@registry_option
@outside_options
@click.pass_context
def command(
    context: click.Context,
    paths: tuple[Path, ...],
    output_format: str,
    lenient: bool,
    file_name: str | None,
    selects: Selector,
    fail_only: bool,
    detailed_results: bool,
    remove_color: bool,
    registry: bool,
    connection: Connection,
) -> None:
    """Run every kyverno-test.yaml and gator Suite below PATHS, hidden folders included.

    A result passes only if the engine produced it. A rule that did not match counts as skip.
    """
    context.color = False if remove_color else None
    files = find_tests(paths, file_name)
    if not files:
        raise BadInput(
            single_line(f"there is no {file_name or TEST_FILES} below {', '.join(map(str, paths))}")
        )
    behind = _registries(context, connection) if registry else None
    rows: list[Row] = []
    for file in files:
        report = run_file(file, lenient=lenient, behind=behind)
        warn(*report.warnings)
        own = list(filter(selects, report.rows))
        rows += own
        if output_format == "text":
            _show(file, [row for row in own if not (fail_only and row.ok)], detailed_results)
    if not rows:
        raise BadInput("--test-case-selector selects no result; check its names")
    if output_format == "text":
        click.echo(summary(rows))
    else:
        click.echo(FORMATS[output_format]([row for row in rows if not (fail_only and row.ok)]))
    context.exit(BAD_INPUT if any(row.error for row in rows) else int(not all(row.ok for row in rows)))


def _registries(context: click.Context, connection: Connection) -> AnswerSource:
    from admission.cluster.live import open_cluster

    return context.with_resource(closing(open_cluster(for_local_run(connection, registry=True))))


def _show(file: Path, rows: list[Row], detailed: bool) -> None:
    if not rows:
        return
    click.secho(single_line(str(file)), bold=True)
    for row in rows:
        mark = click.style("ok  ", fg="green") if row.ok else click.style("FAIL", fg="red", bold=True)
        click.echo(f"  {mark}  {describe_row(row, detailed=detailed)}")
    click.echo()
