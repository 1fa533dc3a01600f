"""gator's suites, for `gatehouse test`. Each case is one row."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from admission.base.errors import Invalid, PolicyError
from admission.base.regex import compile_regex
from admission.base.wording import count
from admission.cluster.surveys import WithManifests
from admission.documents.document import Document
from admission.documents.folders import read_documents
from admission.documents.schema import Spec, parse
from admission.engine.decide import decide
from admission.engine.decision import Result
from admission.engine.release import Release
from admission.kube import kinds
from admission.kube.review import Origin, Phase, Review
from admission.policies.gatekeeper import names
from admission.policies.gatekeeper.constraint import NeedsCluster
from admission.policies.gatekeeper.parameters import ParameterError
from admission.policies.gatekeeper.requests import SUITES_REVIEW, bare_request
from admission.policies.suites import Report, Row, Runner
from admission.rule import Status
from admission.values import Json, JsonObject, dig


def _as_count(value: Json) -> Json:
    """YAML reads a bare yes or no as a boolean."""
    value = ("yes" if value else "no") if type(value) is bool else value
    if value not in ("yes", "no") and not (type(value) is int and value >= 0):
        raise ValueError(f"{value!r} is not yes, no or a count of violations")
    return value


def _checked_regex(pattern: str) -> str:
    compile_regex(pattern)
    return pattern


class Assertion(Spec):
    violations: Annotated[Literal["yes", "no"] | int, BeforeValidator(_as_count)] = "yes"
    message: Annotated[str, AfterValidator(_checked_regex)] | None = None

    def count_in(self, messages: list[str]) -> int:
        return sum(1 for text in messages if self.message is None or compile_regex(self.message).search(text))

    def holds(self, messages: list[str]) -> bool:
        found = self.count_in(messages)
        return (
            found > 0
            if self.violations == "yes"
            else found == (0 if self.violations == "no" else self.violations)
        )

    def words(self, number: str | int) -> str:
        amount = count(number, "violation") if isinstance(number, int) and number else "no violation"
        amount = "a violation" if number == "yes" else amount
        return amount if self.message is None else f"{amount} matching {self.message!r}"


class Case(Spec):
    name: str = ""
    object: str = ""
    inventory: tuple[str, ...] = ()
    assertions: tuple[Assertion, ...] = ()
    skip: bool = False


class SuiteTest(Spec):
    name: str = ""
    template: str = ""
    constraint: str = ""
    expansion: str = ""
    cases: tuple[Case, ...] = ()
    invalid: bool = False
    skip: bool = False


class Suite(Spec):
    api_version: str
    kind: str
    metadata: Any = None
    tests: tuple[SuiteTest, ...] = Field(min_length=1)
    skip: bool = False


def run_suite(document: Document, runner: Runner) -> Report:
    try:
        suite = parse(Suite, document.body)
    except Invalid as invalid:
        raise Invalid(map(document.locate, invalid.errors)) from None
    run = _Run(document, runner)
    for index, test in enumerate(suite.tests):
        if suite.skip or test.skip:
            run.report.warnings.append(f"{document.source}: the test {test.name!r} is skipped")
        else:
            run.report.rows += run.rows(test, ("tests", index))
    return run.report


class _Run:
    def __init__(self, document: Document, runner: Runner) -> None:
        self.document, self.runner, self.report = document, runner, Report()

    def rows(self, test: SuiteTest, path: tuple[str | int, ...]) -> Iterator[Row]:
        row = Row(self.document.source, test.name)
        try:
            release = self._release(test, path)
        except (Invalid, PolicyError) as problem:
            errors = problem.errors if isinstance(problem, Invalid) else (problem,)
            if test.invalid and all(isinstance(error, ParameterError) for error in errors):
                yield replace(row, expected="invalid", actual="invalid", ok=True, reason=str(problem))
            else:
                yield replace(row, error=str(problem))
            return
        self.report.warnings += (str(one) for one in release.warnings if not isinstance(one, NeedsCluster))
        if test.invalid:
            yield replace(row, expected="invalid", actual="valid", reason="the parameters fit the schema")
            return
        for index, case in enumerate(test.cases):
            if case.skip:
                self.report.warnings.append(f"{row.test}: the case {case.name!r} is skipped")
                continue
            own = replace(row, rule=case.name, resource=case.object)
            try:
                yield self._judge(own, case, release, (*path, "cases", index))
            except (Invalid, PolicyError) as problem:
                yield replace(own, error=str(problem))

    def _release(self, test: SuiteTest, path: tuple[str | int, ...]) -> Release:
        if not (test.cases or test.invalid):
            raise self._mistake("the test expects nothing", "add cases", path)
        documents = [
            *self._read(test.template, (*path, "template"), names.TEMPLATES),
            *self._read(test.constraint, (*path, "constraint"), names.CONSTRAINTS),
        ]
        if test.expansion:
            documents += self._read(test.expansion, (*path, "expansion"), names.EXPANSION, names.MUTATIONS)
        return self.runner.compile(documents)

    def _judge(self, row: Row, case: Case, release: Release, path: tuple[str | int, ...]) -> Row:
        if not case.assertions:
            raise self._mistake("the case expects nothing", "add assertions", path)
        subject, *more = self._read(case.object, (*path, "object"))
        if more:
            raise self._mistake(
                f"{case.object} holds several objects", "give each its own case", (*path, "object")
            )
        inventory = [
            one.body
            for index, name in enumerate(case.inventory)
            for one in self._read(name, (*path, "inventory", index))
        ]
        cluster = WithManifests(self.runner.cluster(inventory), inventory)
        results = decide(release, _review_of(subject, release), cluster).results
        if errors := [
            result for result in results if result.status is Status.ERROR and not _is_finding(result)
        ]:
            expected = case.assertions[0].words(case.assertions[0].violations)
            return replace(row, expected=expected, actual="error", reason=errors[0].outcome.message)
        messages = [str(violation) for result in results for violation in result.outcome.violations]
        broken = [one for one in case.assertions if not one.holds(messages)]
        shown = broken or case.assertions
        return replace(
            row,
            expected=", ".join(one.words(one.violations) for one in shown),
            actual=", ".join(
                one.words(one.count_in(messages) if broken else one.violations) for one in shown
            ),
            ok=not broken,
            reason="\n".join(messages) or ("" if results else "the constraint does not match the object"),
        )

    def _read(self, name: str, path: tuple[str | int, ...], *groups: str) -> list[Document]:
        if not name:
            raise self._mistake("a file's name is missing", "add it", path)
        if not (documents := read_documents([Path(self.document.source).parent / name])):
            raise self._mistake(f"{name} holds no document", "name another file", path)
        for document in documents:
            if not (document.api_version and document.kind):
                raise document.locate(PolicyError("this has no apiVersion or no kind", fix="add them"))
            if groups and document.group not in groups:
                raise self._mistake(f"{name} holds a {document.kind}", f"name a file of {groups[0]}", path)
        return documents

    def _mistake(self, cause: str, fix: str, path: tuple[str | int, ...]) -> PolicyError:
        return self.document.locate(PolicyError(cause, fix=fix, path=path))


def _is_finding(error: Result) -> bool:
    """As in the apiserver, an error in a CEL expression is a violation. Any other fails the case."""
    return error.outcome.message.startswith("expression '")


def _review_of(subject: Document, release: Release) -> Review:
    """gator matches by the object alone, and shows the template only what the file gives."""
    request = _request_in(subject) if subject.group == "admission.k8s.io" else bare_request(subject.body)
    obj: JsonObject = request["object"] or request["oldObject"]
    routed = bare_request(obj)
    gvk = routed["kind"]
    taken = {name for _, rule in release.rules for target in rule.targets for name in target.operations}
    routed |= {
        "operation": min(taken - {"CONNECT"}, default="CREATE"),
        "resource": {
            "group": gvk["group"],
            "version": gvk["version"],
            "resource": kinds.guess_plural(gvk["kind"]),
        },
        "namespace": str(dig(obj, "metadata", "namespace") or request.get("namespace") or ""),
        "oldObject": request["oldObject"],
    }
    return Review(routed, Phase.VALIDATE, lambda *_: {SUITES_REVIEW: request}, Origin.STAGED)


def _request_in(subject: Document) -> JsonObject:
    request = dig(subject.body, "request")
    objects = [dig(request, key) for key in ("object", "oldObject") if dig(request, key) is not None]
    if not objects or not all(dig(obj, "kind") for obj in objects):
        fix = "give request.object or request.oldObject, each with its kind"
        raise subject.locate(PolicyError("the AdmissionReview has no object to check", fix=fix))
    if dig(request, "operation") == "DELETE" and not dig(request, "oldObject"):
        raise subject.locate(PolicyError("a DELETE has no oldObject", fix="add it", path=("request",)))
    whole: JsonObject = bare_request({}) | {"object": None} | request
    return whole
