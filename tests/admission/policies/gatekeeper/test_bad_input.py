"""With any field spoilt, a document is refused or runs, and an object gets a verdict. Nothing crashes."""

import pytest

from admission.base.errors import Invalid
from admission.documents.document import Document
from admission.kube.review import Phase
from admission.releases.linking import compile_release
from admission.values import with_value
from tests.admission.policies.gatekeeper import rig
from tests.support.engine import pod

JUNK = (None, 0, True, "", "*", [], [None], [[]], {}, {"a": None})
EVERY = "spec.containers[name: *]"
SCHEMA = {
    "type": "object",
    "required": ["a"],
    "properties": {
        "a": {"type": "array", "minItems": 1, "items": {"type": "string", "pattern": "a", "enum": ["a"]}},
        "b": {"type": "number", "default": 2, "minimum": 1, "multipleOf": 2, "anyOf": [{"maximum": 3}]},
        "c": {"type": "string", "x-kubernetes-validations": [{"rule": "self != ''", "message": "m"}]},
    },
}
MATCH = rig.PODS | {"name": "w*", "namespaces": ["shop"], "labelSelector": {"matchLabels": {"a": "b"}}}
DOCUMENTS = [
    rig.template(schema=SCHEMA),
    rig.constraint(match=MATCH, parameters={"a": ["a"], "c": "c"}),
    rig.config({"excludedNamespaces": ["a"], "processes": ["*"]}, sync=[("v1", "Pod")]),
    rig.expansion(),
    rig.assign(f"{EVERY}.tty", True, tests=[(f"{EVERY}.tty", "MustNotExist")]),
    rig.assign("metadata.labels.c", "d", "label", kind="AssignMetadata"),
    rig.mutator("AssignImage", "image", f"{EVERY}.image", {"assignTag": ":1"}),
    rig.mutator("ModifySet", "args", "spec.containers[name: app].args", {"values": {"fromList": ["a"]}}),
    rig.document("externaldata", "Provider", "p", {"url": "https://a.example", "timeout": 1}),
]
POD = pod(labels={"a": "b"})
OBJECTS = (
    POD,
    rig.manifest("apps/v1", "Deployment", spec={"template": {k: POD[k] for k in ("metadata", "spec")}}),
)


def paths_in(value, path):
    yield path
    children = value.items() if type(value) is dict else enumerate(value) if type(value) is list else ()
    for key, child in children:
        yield from paths_in(child, (*path, key))


def spoilt(body, *roots):
    return (
        with_value(body, path, junk)
        for root in roots
        for path in paths_in(body[root], (root,))
        for junk in JUNK
    )


def crashes(release, obj):
    decisions = (rig.send(release, obj, phase=phase) for phase in Phase)
    return [text for decision in decisions for text in rig.messages(decision) if "crashed" in text]


@pytest.fixture(scope="module")
def release():
    return compile_release(map(Document, DOCUMENTS))


@pytest.mark.parametrize("body", DOCUMENTS, ids=lambda body: body["kind"])
def test_documents(release, body):
    refused = 0
    for changed in spoilt(body, "spec"):
        try:
            other = compile_release(
                (Document(changed if one is body else one) for one in DOCUMENTS), previous=release
            )
        except Invalid:
            refused += 1
        else:
            assert [crashes(other, obj) for obj in OBJECTS] == [[], []], changed
    assert refused


def test_objects(release):
    for obj in OBJECTS:
        for changed in spoilt(obj, "metadata", "spec"):
            assert crashes(release, changed) == [], changed
