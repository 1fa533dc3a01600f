"""A replay's result in words, for the terminal and the portal."""

from collections.abc import Iterator
from typing import NamedTuple

from admission.base.terminal import single_line
from admission.base.wording import count
from admission.replay.comparing import Effect
from admission.replay.facts import NOT_RECORDED
from admission.replay.tally import GROUPINGS
from admission.values import JsonObject

ROWS_SHOWN = 10
_UNNAMED = {"namespace": "(cluster)", "user": "(no user)", "rule": "(no single rule)"}
_OTHER_EFFECTS = {
    Effect.NEWLY_ALLOWED: "would newly be allowed",
    Effect.UNKNOWN: "cannot be judged from the record",
    Effect.PATCH_CHANGED: "would be mutated differently",
    Effect.NEWLY_FLAGGED: "would get a new warning or audit finding",
}


class Table(NamedTuple):
    grouping: str
    rows: list[tuple[str, int]]
    more: int


class Section(NamedTuple):
    """One effect that some request or object has."""

    title: str
    number: int
    tables: list[Table]
    examples: list[JsonObject]
    remedy: str


def headline(summary: JsonObject, noun: str) -> str:
    counts = ", ".join(f"{summary[effect]:,} {_title(effect)}" for effect in Effect)
    return f"{count(summary['total'], noun)}: {counts}."


def answer(summary: JsonObject, noun: str) -> str:
    """What people ask first."""
    if not summary["total"]:
        return f"There is no {noun} to try it on"
    return f"{summary[Effect.NEWLY_DENIED]:,} of {count(summary['total'], noun)} would newly be denied"


def other_effects(summary: JsonObject) -> list[str]:
    return [f"{summary[effect]:,} {words}" for effect, words in _OTHER_EFFECTS.items() if summary[effect]]


def holds(result: JsonObject) -> list[str]:
    return [
        f"{step} is held at {mode} for now. The counts show what it does once that hold ends."
        for step, mode in result.get("held", {}).items()
    ]


def sections(summary: JsonObject) -> list[Section]:
    return [
        Section(
            _title(effect).capitalize(),
            summary[effect],
            [_table(summary, grouping, effect) for grouping in GROUPINGS],
            [example | {"subject": _subject(example)} for example in summary["examples"][effect]],
            _remedy(summary["examples"][effect]) if effect is Effect.UNKNOWN else "",
        )
        for effect in Effect
        if summary[effect]
    ]


def blind_spots(result: JsonObject) -> list[str]:
    """What the counts say nothing about."""
    spots = [
        f"{' '.join(filter(None, (', '.join(entry['operations']), _resource(entry))))}, "
        f"for {', '.join(entry['steps'])}: {entry['reason']}"
        for entry in result["not_seen"]
    ]
    if not result["total"]:
        spots.append("every request, since the log holds none for this period")
    if lost := result["lost"]:
        spots.append(f"{count(lost, 'decision')} of this period that the log lost")
    not_listed = (result["existing"] or {}).get("not_listed", {})
    return [*spots, *(f"existing objects of the kind {kind}: {why}" for kind, why in not_listed.items())]


def summaries(result: JsonObject) -> list[tuple[str, list[Section]]]:
    """The headline and the sections of the requests and, if they were replayed, of the existing objects."""
    parts = ((result, "recorded request"), (result["existing"], "existing object"))
    return [(headline(summary, noun), sections(summary)) for summary, noun in parts if summary]


def lines(result: JsonObject) -> Iterator[str]:
    parts = summaries(result)
    for (_, found), suffix in zip(parts, ("", ", of existing objects"), strict=False):
        for section in found:
            yield f"{section.title}{suffix}: {section.number:,}"
            yield from map(single_line, _section_lines(section))
            yield ""
    if spots := blind_spots(result):
        yield "Not seen, so not known to be safe:"
        yield from (f"  {single_line(spot)}" for spot in spots)
        yield ""
    yield from map(single_line, holds(result))
    yield from (line for line, _ in parts)


def _section_lines(section: Section) -> Iterator[str]:
    if section.remedy:
        yield f"  {section.remedy} Live lookups (--live) fetch the rest."
    for table in section.tables:
        more = [f"{table.more:,} more"] if table.more else []
        yield f"  by {table.grouping}: {', '.join([*(f'{name} ({n:,})' for name, n in table.rows), *more])}"
    for example in section.examples:
        yield f"  {example['subject']}" + (
            f" (decision {example['decision']})" if example["decision"] else ""
        )
        for rule in example["rules"]:
            yield f"    {rule['rule'] and '[' + rule['rule'] + '] '}{rule['message']}".rstrip()
        yield from (f"      {line}" for line in example["diff"])


def _remedy(examples: list[JsonObject]) -> str:
    if any(rule["message"].endswith(NOT_RECORDED) for example in examples for rule in example["rules"]):
        return "The log holds only what was looked up at the time."
    return ""


def _title(effect: Effect) -> str:
    return effect.replace("_", " ")


def _table(summary: JsonObject, grouping: str, effect: Effect) -> Table:
    named = summary[f"by_{grouping}"].items()
    rows = [(name or _UNNAMED[grouping], counts[effect]) for name, counts in named if counts[effect]]
    rows.sort(key=lambda row: (-row[1], row[0]))
    return Table(grouping, rows[:ROWS_SHOWN], len(rows[ROWS_SHOWN:]))


def _subject(example: JsonObject) -> str:
    name = "/".join(filter(None, (example["namespace"], example["name"])))
    user = example["user"] and f"by {example['user']}"
    return " ".join(filter(None, (example["operation"], example["kind"], name, user)))


def _resource(entry: JsonObject) -> str:
    return "any kind" if entry["kind"] in ("*", "*/*") else str(entry["kind"])
