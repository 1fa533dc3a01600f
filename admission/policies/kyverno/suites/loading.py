"""Read a test, and the files that it names."""

from dataclasses import replace
from pathlib import Path

from admission.base.errors import PolicyError
from admission.documents.document import Document
from admission.documents.folders import read_documents, read_only_document
from admission.documents.lax_schema import parse_file
from admission.policies.kyverno.suites.checks import Check
from admission.policies.kyverno.suites.given_answers import replies_of, with_entries
from admission.policies.kyverno.suites.judging import Suite, judge
from admission.policies.kyverno.suites.spec import SuiteFile
from admission.policies.suites import Report, Runner, Surroundings


def run_suite(document: Document, runner: Runner) -> Report:
    return judge(_load(document, runner), runner)


def _load(document: Document, runner: Runner) -> Suite:
    spec, path = parse_file(SuiteFile, document), Path(document.source)
    try:
        checks = [Check(check, ("checks", index)) for index, check in enumerate(spec.checks)]
        replies = replies_of(spec, path.parent)
    except PolicyError as error:
        raise document.locate(error) from None
    if not (spec.results or checks):
        raise document.locate(PolicyError("the test expects nothing", fix="add results"))

    def beside(*names: str) -> list[Path]:
        return [path.parent / name for name in names if name]

    def only(name: str) -> Document | None:
        return read_only_document(path.parent / name if name else None)

    policies = with_entries(
        runner.gather(beside(*spec.policies, *spec.exceptions)), spec.global_context_entries
    )
    sources = [entry.clone_source_resource for entry in spec.results]
    inline = spec.values and replace(document, body=spec.values, within=(*document.within, "values"))
    surroundings = Surroundings(
        inline or only(spec.variables),
        only(spec.userinfo),
        beside(
            spec.context, *spec.cluster_resources, *spec.param_resources, *spec.target_resources, *sources
        ),
        replies,
    )
    expected = {
        name for entry in spec.results for name in (entry.patched_file, entry.generated_resource) if name
    }
    return Suite(
        str(path),
        policies,
        [resource for resource in read_documents(beside(*spec.resources)) if resource.kind],
        spec.results,
        surroundings,
        read_documents(beside(spec.json_payload, *spec.json_payloads)),
        {name: [one.body for one in read_documents(beside(name))] for name in sorted(expected)},
        checks,
        read_documents(beside(*spec.target_resources)),
    )
