"""Results as Markdown."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import click


class Target(NamedTuple):
    measure: str
    goal: str
    figure: str
    reached: bool


def against_opa(measure: str, goal: float, ratio: float) -> Target:
    return Target(measure, f"at most {goal} times OPA's", f"{ratio:.2f} times", ratio <= goal)


def print_table(title: str, head: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    lines = (f"| {' | '.join(row)} |" for row in (head, ["---"] * len(head), *rows))
    click.echo("\n".join((f"### {title}", "", *lines, "")))


def print_targets(targets: Iterable[Target]) -> None:
    rows = [(*target[:3], "yes" if target.reached else "**no**") for target in targets]
    print_table("Targets", ("Measure", "Goal", "Figure", "Reached"), rows)


def micro(seconds: float) -> str:
    return f"{seconds * 1e6:,.0f} µs"


def milli(seconds: float) -> str:
    return f"{seconds * 1e3:,.2f} ms"
