"""Kyverno's own CRDs: each field of theirs acts or is refused, and their defaults change no policy."""

from functools import cache
from itertools import product

import pytest
import yaml

from admission.base.errors import Invalid
from admission.documents.document import Document
from admission.documents.folders import find_files, read_path
from admission.policies.kyverno.autogen import ANNOTATION
from admission.releases.document_kinds import compile_document
from admission.releases.families import KINDS
from admission.rule import Exemption, Program
from admission.values import with_value, without
from devtools.process import wait_until
from tests.admission.policies.kyverno_cel.crd_samples import LEAST, listed, variants
from tests.support.compiled_form import compiled_form
from tests.support.shared import shared

CRD_FILES = [
    path
    for path in sorted(shared("conformance", "kyverno-1.19", "crds").glob("*kyverno.io_*.yaml"))
    if "updaterequests" not in path.name
]
CORPUS = [shared("conformance", "kyverno"), shared("conformance", "kyverno-1.19"), shared("cases")]
ROOTS = [name for name in LEAST if name[0].isupper() and name.isalpha()]
UNEXTENDED = {"name": "a", "namespace": "b", "annotations": {ANNOTATION: "none"}}

# Keys are the ends of paths, as in crd_samples, and stand for all that lies below them too.
REFUSED = {  # field: what its refusal says
    "validate.manifests": "manifests",
    "verifyImages.type|notary": "otary signatures are not supported",
    "referrer": "only Notary signs a referrer",
    "tuf": "a TUF repository is not read",
    "uid": "cannot name an object by its uid",
    "patchType": "the patchType JSONPatch takes jsonPatch",
    "|".join(f"CleanupPolicy.{a}.{b}.{c}" for a, b, c in product(("match", "exclude"), ("any", "all"), ("subjects", "roles", "clusterRoles"))): "an existing object has no user",
}  # fmt: skip
WITHOUT_EFFECT = {  # field: why no verdict and no write could depend on it; docs/compatibility.md has this list
    "schemaValidation|subjects.apiGroup": "Kyverno ignores it too",
    "cel.generate|validatingAdmissionPolicy|mutatingAdmissionPolicy": "the policy is run here, not handed to the apiserver",
    "providers": "it gets a warning: the operator chooses the logins",
    "rekor.url|ctlog.url": "the proof comes with the signature",
    "cosignOCI11": "referrers are always read",
    "foreach.preconditions.any.message|foreach.preconditions.all.message": "an element that is passed over has no result",
    "|".join(f"CleanupPolicy.{a}.{b}.resources.operations" for a, b in product(("match", "exclude"), ("any", "all"))): "there is no request",
    "DeletingPolicy.matchConstraints.resourceRules.operations|DeletingPolicy.matchConstraints.excludeResourceRules.operations": "the same",
}  # fmt: skip


@cache
def definition(path):
    return yaml.load(path.read_text(), yaml.CSafeLoader)


def root_of(crd):
    """A kind and its namespaced twin share their compiler."""
    kind = crd["spec"]["names"]["kind"].removeprefix("Cluster").removeprefix("Namespaced")
    return (
        "CelException" if (crd["spec"]["group"], kind) == ("policies.kyverno.io", "PolicyException") else kind
    )


def fields_of(root):
    """Each field of each served version and twin, once: its path, and a document for each of its values."""
    seen = set()
    twins = (crd["spec"] for crd in map(definition, CRD_FILES) if root_of(crd) == root)
    for spec in sorted(twins, key=lambda one: one["scope"]):
        for version in (one for one in spec["versions"] if one["served"]):
            head = {"apiVersion": f"{spec['group']}/{version['name']}", "kind": spec["names"]["kind"]}
            assert version["name"] in KINDS[spec["group"], head["kind"]].versions
            for path, specs in variants(version["schema"]["openAPIV3Schema"]["properties"]["spec"], (root,)):
                if path not in seen:
                    seen.add(path)
                    yield path, [head | {"metadata": UNEXTENDED, "spec": one} for one in specs]


def entry_for(table, path):
    return next(filter(None, (listed(table, path[:end]) for end in range(len(path), 0, -1))), None)


def fate(bodies):
    """What the field does, or the refusal of one of its values."""
    try:
        first, *others, again = (
            compiled_form(compile_document(Document(body)).value) for body in (*bodies, bodies[0])
        )
    except Invalid as invalid:
        return str(invalid)
    assert first == again, "the same document must compile to the same"
    return "acts" if set(others) - {first} else "has no effect"


@pytest.mark.parametrize("root", ROOTS)
def test_every_field_changes_the_compiled_policy_or_is_refused_by_name(root):
    """What the change then does to a request is for the tests of each feature."""
    fates = {path: fate(bodies) for path, bodies in fields_of(root)}
    wrong = {
        ".".join(path): found
        for path, found in fates.items()
        if not (
            says in found
            if (says := entry_for(REFUSED, path))
            else found == ("has no effect" if entry_for(WITHOUT_EFFECT, path) else "acts")
        )
    }
    assert (wrong, "acts" in fates.values()) == ({}, True)


def test_every_crd_is_walked():
    assert {root_of(definition(path)) for path in CRD_FILES} == set(ROOTS)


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
