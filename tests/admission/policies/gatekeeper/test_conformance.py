"""Gatekeeper's own suites, expansions and mutators, and those of its library."""

import copy

import pytest

from admission.cluster.door import Door
from admission.cluster.no_cluster import NoCluster
from admission.cluster.surveys import WithManifests
from admission.documents.folders import read_documents
from admission.engine.decide import decide
from admission.kube.manifest_review import manifest_review
from admission.kube.review import Origin, Phase
from admission.offline.loading import run_file
from admission.policies.gatekeeper.linked import Linked
from admission.releases.document_kinds import compile_document, is_policy
from admission.releases.linking import compile_release
from admission.rule import Program
from tests.support.shared import shared

ROOT = shared("conformance", "gatekeeper")
SUITES = sorted(ROOT.rglob("suite.yaml"))
PSP = ROOT / "mutation" / "pod-security-policy"


def name_of(path):
    return path.parent.name


@pytest.mark.parametrize("path", SUITES, ids=name_of)
def test_suite(path):
    report = run_file(path)
    cases = [case for test in read_documents([path])[0].body["tests"] for case in test["cases"]]
    assert [row for row in report.rows if not row.ok] == []
    assert len(report.rows) == len(cases)


def test_the_library_can_be_saved_as_it_is():
    templates = sorted((ROOT / "library").rglob("template.yaml"))
    assert len(templates) == len(SUITES) - 1
    for path in templates:
        template = read_documents([path])
        release = None
        for sample in sorted(path.parent.rglob("constraint*.yaml")):
            release = compile_release([*template, *read_documents([sample])], previous=release)


@pytest.mark.parametrize("folder", sorted((ROOT / "gator" / "expand").iterdir()), ids=lambda path: path.name)
def test_expansion(folder):
    documents = read_documents([folder / "input"])
    values = [compile_document(one).value for one in documents if is_policy(one)]
    expander = Linked([one.shares if isinstance(one, Program) else one for one in values]).expander
    manifests = [one.body for one in documents if not is_policy(one)]
    door, made = Door(WithManifests(NoCluster(), manifests)), []
    for obj in manifests:
        # `gator expand` takes every object to be in a namespace, and writes out only one that was given.
        namespace = obj["metadata"].get("namespace")
        review = manifest_review(
            obj, origin=Origin.STAGED, given=lambda *_: {}, namespace=namespace or "default"
        )
        for child in expander.expand(review, door):
            made.append(copy.deepcopy(child.review.object))
            if not namespace:
                del made[-1]["metadata"]["namespace"]
    expected = [one.body for one in read_documents([folder / "output"])]
    if folder.name == "expand-with-missing-ns":  # its authors check only that it expands
        assert [(one["kind"], one["metadata"]["namespace"]) for one in made] == [("Pod", "my-ns")]
    else:
        assert sorted(made, key=lambda one: one["kind"]) == sorted(expected, key=lambda one: one["kind"])


def mutated(policy, sample):
    documents = read_documents(sorted((PSP / policy / "samples").glob("mutation*.yaml")))
    obj = read_documents([PSP / policy / "samples" / sample])[0].body
    decision = decide(compile_release(documents), manifest_review(obj, Phase.MUTATE), NoCluster())
    assert decision.allowed
    return decision.object


def test_the_librarys_mutators():
    users = mutated("users", "users/example.yaml")["spec"]
    assert users["containers"][0]["securityContext"] == {
        "runAsUser": 1000,
        "runAsGroup": 2000,
        "runAsNonRoot": True,
    }
    assert users["securityContext"] == {"fsGroup": 3000, "supplementalGroups": [3000]}
    escalation = mutated("allow-privilege-escalation", "default-allow-privilege-escalation/example.yaml")
    assert escalation["spec"]["containers"][0]["securityContext"] == {"allowPrivilegeEscalation": False}
    assert "initContainers" not in escalation["spec"]
    seccomp = mutated("seccomp", "default-seccomp/example.yaml")["spec"]["securityContext"]
    assert seccomp == {"seccompProfile": {"type": "RuntimeDefault"}}
    for policy in PSP.iterdir():
        compile_release(read_documents(sorted((policy / "samples").glob("mutation*.yaml"))))
