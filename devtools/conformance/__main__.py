"""The command line."""

import re
import sys

import click

from devtools.conformance import suite
from devtools.conformance.cluster import run_tests
from devtools.conformance.suite import Outcome


def _parse_shard(_context: click.Context, _parameter: click.Parameter, text: str) -> tuple[int, int]:
    found = re.fullmatch(r"(\d+)/(\d+)", text)
    if not found or not 1 <= int(found[1]) <= int(found[2]):
        raise click.BadParameter("write 2/10 for the second of ten")
    return int(found[1]), int(found[2])


@click.command()
@click.argument("patterns", nargs=-1)
@click.option("--shard", default="1/1", callback=_parse_shard, metavar="I/N", help="The Ith of N parts.")
@click.option("--clusters", default=4, type=click.IntRange(1), show_default=True, help="How many at once.")
@click.option("--oldest", is_flag=True, help="Use the oldest Kubernetes that is supported.")
@click.option("--log", is_flag=True, help="Show what Gatehouse logged during a failed test.")
def main(patterns: tuple[str, ...], shard: tuple[int, int], clusters: int, oldest: bool, log: bool) -> None:
    """Run Kyverno's cluster tests, and check the results against the table in docs/conformance.md.

    PATTERNS are tests or their folders, such as generate/foreach or '*/autogen'.
    """
    tests, known = suite.all_tests(), suite.known_failures()
    if not tests:
        raise click.UsageError(f"there are no tests in {suite.TESTS}")
    try:
        names = suite.select(tests, patterns, *shard)
    except ValueError as error:
        raise click.UsageError(str(error)) from None

    def report(outcome: Outcome) -> None:
        verdict = "pass" if outcome.passed else "known" if outcome.name in known else "FAIL"
        click.echo(f"{verdict:5} {outcome.seconds:3.0f} s  {outcome.name}  {outcome.reason}".rstrip())
        if log and not outcome.passed:
            click.echo(outcome.log, nl=False)

    outcomes = run_tests(names, clusters, report, oldest=oldest)
    click.echo(f"\n{sum(outcome.passed for outcome in outcomes)} of {len(outcomes)} pass")
    problems = suite.problems(outcomes, tests, known)
    for problem in problems:
        click.echo(problem, err=True)
    sys.exit(bool(problems))


if __name__ == "__main__":
    main()
