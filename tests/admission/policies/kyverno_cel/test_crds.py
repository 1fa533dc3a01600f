"""Kyverno's own CRDs: no field of theirs is unknown or unread, and their defaults change no policy."""

import re
from functools import cache

import pytest
import yaml

from admission.base.errors import Invalid
from admission.documents.document import Document
from admission.documents.folders import find_files, read_path
from admission.releases.document_kinds import compile_document
from admission.releases.families import KINDS
from admission.rule import Exemption, Program
from admission.values import with_value, without
from devtools.process import wait_until
from tests.support.shared import ROOT, shared

CRD_FILES = [
    path
    for path in sorted(shared("conformance", "kyverno-1.19", "crds").glob("*kyverno.io_*.yaml"))
    if "updaterequests" not in path.name
]
CORPUS = [shared("conformance", "kyverno"), shared("conformance", "kyverno-1.19"), shared("cases")]
SAMPLES = {"string": "a", "boolean": True, "integer": 1, "number": 1, "object": {}, "array": []}
WITHOUT_EFFECT = {  # field: why nothing reads it
    "schemaValidation": "Kyverno ignores it too",
}
REFUSED = {"manifests"}


@cache
def definition(path):
    return yaml.load(path.read_text(), yaml.CSafeLoader)


def samples(schema, path=()):
    """For each field below the schema, its path and the least value that holds it."""
    if "items" in schema:
        yield from ((place, [value]) for place, value in samples(schema["items"], path))
    elif "properties" in schema:
        for name, inner in schema["properties"].items():
            yield from ((place, {name: value}) for place, value in samples(inner, (*path, name)))
    else:
        yield from ((path, value) for value in schema.get("enum") or [SAMPLES.get(schema.get("type"), {})])


def mistakes(body):
    try:
        compile_document(Document(body))
    except Invalid as invalid:
        return invalid.errors
    return ()


def documents_for(crd):
    """One for each field of each version that is served. Versions that share a schema count once."""
    spec, seen = crd["spec"], []
    for version in (one for one in spec["versions"] if one["served"]):
        head = {"apiVersion": f"{spec['group']}/{version['name']}", "kind": spec["names"]["kind"]}
        assert version["name"] in KINDS[spec["group"], head["kind"]].versions
        for sample in samples(version["schema"]["openAPIV3Schema"]["properties"]["spec"]):
            if sample not in seen:
                seen.append(sample)
                yield sample[0], head | {"metadata": {"name": "a", "namespace": "b"}, "spec": sample[1]}


@cache
def names_read():
    """Every attribute and quoted name in the source."""
    source = "\n".join(path.read_text() for path in (ROOT / "admission").rglob("*.py"))
    return {name.lower().replace("_", "") for name in re.findall(r"""[."](\w+)""", source)}


@pytest.mark.parametrize("path", CRD_FILES, ids=lambda path: path.stem)
def test_every_field_is_honoured_or_refused_by_name(path):
    unknown, unread = set(), set()
    for place, body in documents_for(definition(path)):
        errors = mistakes(body)
        causes = [error.cause for error in errors]
        # Any text is only a stand-in, but a value that the CRD lists must be known.
        refused = (
            c for c in causes if "is not a valid value" in c and not c.startswith(repr(SAMPLES["string"]))
        )
        if any("there is no field" in cause for cause in causes) or any(refused):
            unknown.add(".".join(place))
        elif not REFUSED.intersection(place) and not any("not supported" in cause for cause in causes):
            unread.update(name for name in place if name.lower() not in names_read())
    assert unknown | (unread - WITHOUT_EFFECT.keys()) == set()


def behaviour(body):
    """What the rest of Gatehouse sees of a compiled document."""
    value = compile_document(Document(body), lenient=True).value
    if isinstance(value, Exemption):
        return value.ends, type(value.detail), value.paths, value.reads
    if not isinstance(value, Program):
        return type(value)
    fields = (
        "name",
        "phase",
        "targets",
        "mode",
        "paths",
        "reads",
        "hosts",
        "background",
        "stage",
        "reinvoke",
    )
    rules = [
        ([getattr(rule, name) for name in fields], getattr(rule.evaluate, "behaviour", None))
        for rule in value.rules
    ]
    return value.failure_policy, value.timeout, value.first_only, rules


def corpus(kinds):
    """Each distinct document of these kinds that Gatehouse takes as it is written."""
    seen = set()
    for path in find_files(CORPUS, hidden=True, exclude=["crds/", "*-test.yaml"]).files:
        for document in read_path(path).documents if b"kyverno.io/v" in path.read_bytes() else ():
            if (document.group, document.kind) in kinds and repr(document.body.get("spec")) not in seen:
                seen.add(repr(document.body.get("spec")))
                yield document


def test_defaults_change_no_policy_of_the_corpus(new_control_plane):
    plane, served = new_control_plane(), {}
    for crd in map(definition, CRD_FILES):
        assert (
            plane.request("POST", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", crd).status
            == 201
        )
        within = "namespaces/default/" if crd["spec"]["scope"] == "Namespaced" else ""
        served[crd["spec"]["group"], crd["spec"]["names"]["kind"]] = within + crd["spec"]["names"]["plural"]
    for (group, kind), collection in served.items():
        url = f"/apis/{group}/{KINDS[group, kind].versions[0]}/{collection}"
        wait_until(lambda url=url: plane.request("GET", url).status == 200, "the CRD")
    compared, changed = 0, []
    for document in corpus(served):
        url = f"/apis/{document.api_version}/{served[document.group, document.kind]}?dryRun=All"
        reply = plane.request("POST", url, without(document.body, "status") | {"metadata": {"name": "a"}})
        if reply.status != 201:
            continue  # Kyverno's command takes some that its CRDs do not
        try:
            written = behaviour(document.body)
        except Invalid:
            continue  # the cluster tests hold policies that are meant to be refused
        compared += 1
        try:
            if behaviour(with_value(document.body, ("spec",), reply.body["spec"])) != written:
                changed.append(document.place())
        except Invalid as invalid:
            changed.append(f"{document.place()}: {invalid}")
    assert changed == []
    assert compared > 700
