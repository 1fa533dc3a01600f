"""The findings of `apply` for a reader, and its manifests for kubectl."""

from collections.abc import Iterator

from admission.base.terminal import indented, single_line, visible
from admission.documents.document import format_place
from admission.documents.yaml import dump_value
from admission.offline.output.findings import WRONG, Checked, Format
from admission.policies.evaluation import UNMATCHED, RuleVerdict
from admission.values import JsonObject


def yaml_document(manifest: JsonObject) -> str:
    return f"{visible(dump_value(manifest))}---\n"


class Text(Format):
    """`file:line: verdict: resource: [rule] message`, which editors and CI logs turn into links."""

    def __init__(self, *, everything: bool = False, manifests: bool = True) -> None:
        self._everything = everything
        self._manifests = manifests

    def pieces(self, checked: Checked) -> Iterator[str]:
        for finding in checked.evaluation.findings:
            outcome = finding.result.outcome
            if finding.verdict in WRONG:
                for violation in outcome.violations:
                    yield _entry(checked, checked.line(violation), finding, finding.verdict, str(violation))
                if self._everything and outcome.note:
                    yield indented(outcome.note) + "\n"
            elif finding.result.rule.deleting and finding.verdict == "pass":
                yield _entry(checked, checked.start, finding, "delete", outcome.note)
            elif self._everything:
                yield _entry(checked, checked.start, finding, finding.verdict, _why(finding))
            for warning in outcome.warnings:
                yield _entry(checked, checked.start, finding, "note", warning)
        if self._manifests and (mutated := checked.mutated):
            place = format_place(checked.file, checked.start)
            yield single_line(f"# Mutated: {checked.title}{f' ({place})' if place else ''}") + "\n"
            yield yaml_document(mutated)
        for how, obj in checked.side_effects if self._manifests else ():
            yield single_line(f"# {how.capitalize()} for {checked.title}") + "\n"
            yield yaml_document(obj)


def _entry(checked: Checked, line: int, finding: RuleVerdict, label: str, message: str) -> str:
    parts = (format_place(checked.file, line), label, checked.title, f"[{finding.result.title}]")
    body = visible(message.strip()).replace("\n", "\n    ")
    return f"{single_line(': '.join(filter(None, parts)))} {body}\n"


def _why(finding: RuleVerdict) -> str:
    result = finding.result
    if finding.verdict == UNMATCHED:
        return result.outcome.note
    paths = ", ".join(dict.fromkeys(operation["path"] for operation in result.patch or ()))
    details = (paths and f"changes {paths}", result.outcome.note)
    return "; ".join((f"matched in {result.mode} mode", *filter(None, details)))
