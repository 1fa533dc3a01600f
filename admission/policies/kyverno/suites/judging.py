"""Run a test that is in memory: each expected result against what the engine produced."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from admission.base.errors import PolicyError, suggest
from admission.documents.document import Document
from admission.documents.identity import identity_of
from admission.engine.generation.plan import Plan
from admission.engine.release import Release
from admission.engine.step import Step
from admission.policies.evaluation import UNMATCHED, Evaluation, RuleVerdict, is_named, name_of
from admission.policies.kyverno.suites.checks import Check
from admission.policies.kyverno.suites.comparing import differences
from admission.policies.kyverno.suites.spec import Expectation
from admission.policies.suites import Evaluator, Report, Row, Runner, Surroundings
from admission.rule import Status
from admission.values import JsonObject, dig

NOT_FOUND = "not found"
HOLDS, BROKEN = "check holds", "check fails"
_SELECTS_NOTHING = "the check's match selects no result"
_UNCHANGED = "it leaves this object alone"
_GRAVEST_FIRST = ("error", "fail", "warn", "pass", "skip", UNMATCHED)


@dataclass(frozen=True)
class Suite:
    path: str
    policies: Sequence[Document]
    """With their bindings, exceptions and chains."""
    resources: Sequence[Document]
    expectations: Sequence[Expectation]
    surroundings: Surroundings = field(default_factory=Surroundings)
    payloads: Sequence[Document] = ()
    expected_objects: Mapping[str, Sequence[JsonObject]] = field(default_factory=dict)
    """The contents of the files that the expectations name."""
    checks: Sequence[Check] = ()
    targets: Sequence[Document] = ()


@dataclass(frozen=True, slots=True)
class _Subject:
    kind: str
    namespace: str
    name: str
    evaluation: Evaluation


def judge(suite: Suite, runner: Runner) -> Report:
    """Raises Invalid for policies that do not compile."""
    release = runner.compile(suite.policies)
    run = _Run(suite, release, runner)
    run.report.warnings[:0] = map(str, release.warnings)
    for expectation in suite.expectations:
        run.report.rows += run.check(expectation)
    for check in suite.checks:
        idle = Row(suite.path, check.title, "", "any resource", HOLDS, NOT_FOUND, reason=_SELECTS_NOTHING)
        run.report.rows += list(run.apply(check)) or [idle]
    return Report(run.report.rows, list(dict.fromkeys(run.report.warnings)))


class _Run:
    def __init__(self, suite: Suite, release: Release, runner: Runner) -> None:
        self.suite = suite
        self.release = release
        self.runner = runner
        self.report = Report()
        self._by_operation: dict[str, list[_Subject]] = {}

    def _evaluated(self, operation: str = "") -> list[_Subject]:
        """Every resource, as a request with this operation, or else with that of the values."""
        if operation not in self._by_operation:
            surroundings = replace(self.suite.surroundings, operation=operation)
            evaluator = self.runner.evaluator(self.release, surroundings)
            self._by_operation[operation] = list(self._evaluate(evaluator))
        return self._by_operation[operation]

    def _evaluate(self, evaluator: Evaluator) -> Iterator[_Subject]:
        seen = set()
        for document in self.suite.resources:
            namespace = document.namespace or "default"
            name = str(dig(document.body, "metadata", "name") or "")
            if (key := (document.api_version, document.kind, namespace, name)) in seen:
                twice = PolicyError("it is given twice and the first one counts", fix="rename one")
                self.report.warnings.append(str(document.locate(twice)))
                continue
            seen.add(key)
            yield _Subject(document.kind, namespace, name, evaluator.run(document.body))
        for document in self.suite.payloads:
            # Its folder takes the place of a namespace, so that an entry can name it by its path.
            folder, name = os.path.split(os.path.relpath(document.source, Path(self.suite.path).parent))
            yield _Subject("", folder, name, evaluator.run_payload(document.body))

    def check(self, expectation: Expectation) -> Iterator[Row]:
        steps = self._steps(expectation)
        for written, subjects in self._subjects(expectation, steps):
            row = Row(self.suite.path, expectation.policy, expectation.rule, written, expectation.expected)
            if not steps:
                fix = suggest(expectation.policy, map(name_of, self.release.steps))
                yield replace(row, actual=NOT_FOUND, reason=f"the test loads no such policy; {fix}")
            elif not subjects:
                fix = suggest(written, {subject.name for subject in self._evaluated(expectation.operation)})
                yield replace(row, actual=NOT_FOUND, reason=f"the test loads no such resource; {fix}")
            else:
                rows = [self._judge(row, expectation, steps, subject) for subject in subjects]
                yield min(rows, key=lambda one: one.ok)

    def apply(self, check: Check) -> Iterator[Row]:
        for subject in self._evaluated():
            for finding in (one for one in subject.evaluation.findings if one.verdict != UNMATCHED):
                step = finding.result.step
                policy = self._document_of(step)
                complaints = check.complaints(subject.evaluation.submitted, policy, finding)
                if complaints is None:
                    continue
                row = Row(self.suite.path, name_of(step), finding.result.rule.name, subject.name, HOLDS)
                reason = "\n".join(f"{check.title}: {complaint}" for complaint in complaints)
                yield replace(row, actual=BROKEN if reason else HOLDS, ok=not reason, reason=reason)

    def _document_of(self, step: Step) -> JsonObject:
        for document in self.suite.policies:
            if step.policy and step.policy == identity_of(document, namespaced=bool(step.policy.namespace)):
                return document.body
        return {"metadata": {"name": step.name}}

    def _is_meant(self, finding: RuleVerdict, written: str) -> bool:
        has_rules = self.runner.has_named_rules(finding.result.step)
        return not (written and has_rules) or is_named(finding.result.rule.name, written)

    def _steps(self, expectation: Expectation) -> list[Step]:
        written, steps = expectation.policy, self.release.steps
        named = [step for step in steps if step.policy and written in step.policy.references]
        named = named or [step for step in steps if name_of(step) == written.rpartition("/")[2]]
        kind = expectation.policy_kind
        return [s for s in named if s.policy and s.policy.kind.removeprefix("Namespaced") == kind] or named

    def _subjects(self, expectation: Expectation, steps: list[Step]) -> Iterator[tuple[str, list[_Subject]]]:
        """Each resource as the entry writes it, with what that stands for. Naming none means all."""
        wanted = [(expectation.kind, name) for name in (*expectation.resources, expectation.resource) if name]
        wanted += ((s.kind, f"{s.namespace}/{s.name}".removeprefix("/")) for s in expectation.resource_specs)
        subjects = self._evaluated(expectation.operation)
        known = [*subjects, *self._targets(subjects, steps, expectation.rule)]
        if not wanted:
            everything = _of_kind(known, expectation.kind)
            yield from [(subject.name, [subject]) for subject in everything] or [("", [])]
        for kind, written in wanted:
            namespace, _, name = written.removeprefix("./").rpartition("/")
            namespace = namespace or expectation.namespace
            named = _named(known, namespace, name) or _named(self._left_alone(), namespace, name)
            yield written, _of_kind(named, kind)

    def _left_alone(self) -> Iterator[_Subject]:
        """The test's targets, as they are if no rule reaches them."""
        for one in self.suite.targets:
            name = str(dig(one.body, "metadata", "name") or "")
            yield _Subject(one.kind, one.namespace or "default", name, Evaluation(one.body, one.body, []))

    def _targets(self, subjects: list[_Subject], steps: list[Step], rule: str) -> Iterator[_Subject]:
        """The existing objects that the rule changes, which an entry can name like resources."""
        for finding in (finding for subject in subjects for finding in subject.evaluation.findings):
            for edit in (
                finding.edits if finding.result.step in steps and self._is_meant(finding, rule) else ()
            ):
                result = replace(finding.result, outcome=Plan(Status.PASS, edits=(edit,)))
                evaluation = Evaluation(edit.before, edit.after, [RuleVerdict(result, finding.verdict)])
                yield _Subject(edit.before["kind"], edit.place.namespace, edit.place.name, evaluation)

    def _judge(self, row: Row, expectation: Expectation, steps: list[Step], subject: _Subject) -> Row:
        findings = [finding for finding in subject.evaluation.findings if finding.result.step in steps]
        named = [finding for finding in findings if self._is_meant(finding, expectation.rule)]
        if findings and not named:
            fix = suggest(expectation.rule, {finding.result.rule.name for finding in findings})
            return self._unmatched(replace(row, actual=NOT_FOUND), f"the policy has no such rule; {fix}")
        verdict = min((finding.verdict for finding in named), key=_GRAVEST_FIRST.index, default=UNMATCHED)
        deciding = [finding for finding in named if finding.verdict == verdict]
        if verdict == UNMATCHED:
            why = "; ".join(dict.fromkeys(finding.result.outcome.note for finding in deciding))
            return self._unmatched(
                replace(row, actual="skip"), f"the rule did not match: {why or _UNCHANGED}"
            )
        if verdict == "skip" and all(f.result.rule.deleting and not f.result.lifted_by for f in deciding):
            verdict = "fail"  # Kyverno's word for an object that the conditions keep
        row = replace(row, actual=verdict, reason="\n".join(map(_reason, deciding)).strip())
        if verdict != row.expected:
            return row
        diff = self._difference(expectation, subject, deciding[-1])
        return replace(row, ok=not diff, reason=diff or row.reason)

    def _difference(self, expectation: Expectation, subject: _Subject, finding: RuleVerdict) -> str:
        """How the objects that the rule made differ from those that the entry names."""
        if source := expectation.generated_resource:
            return differences(finding.generated, self.suite.expected_objects[source], source)
        if not (source := expectation.patched_file):
            return ""
        changed = [edit.after for edit in finding.edits] or [subject.evaluation.object_after(finding.result)]
        return differences(changed, self.suite.expected_objects[source], source)

    def _unmatched(self, row: Row, reason: str) -> Row:
        if self.runner.lenient and row.actual != row.expected:
            title = "/".join(filter(None, (row.policy, row.rule)))
            self.report.warnings.append(
                f"{row.test}: {title} on {row.resource} expects {row.expected}, but {reason}"
            )
        return replace(row, ok=self.runner.lenient or row.actual == row.expected, reason=reason)


def _named(subjects: Iterable[_Subject], namespace: str, name: str) -> list[_Subject]:
    return [one for one in subjects if one.name == name and namespace in ("", one.namespace)]


def _of_kind(subjects: list[_Subject], kind: str) -> list[_Subject]:
    """Kyverno ignores an entry's kind, and tests often have it wrong; here it only tells namesakes apart."""
    return [subject for subject in subjects if subject.kind == kind.rpartition("/")[2]] or subjects


def _reason(finding: RuleVerdict) -> str:
    outcome = finding.result.outcome
    lines = dict.fromkeys(filter(None, (*map(str, outcome.violations), outcome.note)))
    quiet = "changed the resource" if finding.result.patch else "found nothing wrong"
    return "\n".join(lines) or f"{finding.result.title} matched, and {quiet}"
