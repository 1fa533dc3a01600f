"""What a mutator copied from a Secret before there were marks stays masked after it has left the release."""

import json

import pytest

from admission.documents.document import Document
from admission.kube.manifest_review import manifest_review
from admission.releases.disk_copy import Provenance, compile_copy, encode_copy
from admission.spool.earlier_copiers import unmarked_copies
from admission.spool.earlier_records import masked_record
from admission.spool.masking import Masks
from admission.spool.redaction import Redactor
from tests.portal.generation.policies import classic, rule

READ = [{"name": "value", "apiCall": {"urlPath": "/api/v1/namespaces/shop/secrets/db", "jmesPath": "data.a"}}]
MATCH = {"any": [{"resources": {"kinds": ["Deployment"], "namespaces": ["shop"]}}]}


def template(value):
    container = {"name": "app", "env": [{"name": "GREETING", "value": value}]}
    return {"spec": {"containers": [container]}}


def copier(context):
    mutate = {"patchStrategicMerge": {"spec": {"template": template("{{ value }}")}}}
    return Document(classic(rule("copy", "Deployment", mutate=mutate, context=context) | {"match": MATCH}))


def made(kind, owner="", namespace="shop"):
    pod = template("c0p13d")
    pod["spec"]["containers"][0]["image"] = "nginx"
    metadata = {"name": "web", "namespace": namespace, "ownerReferences": [{"kind": owner}] if owner else []}
    if kind == "Pod":
        return {"apiVersion": "v1", "kind": kind, "metadata": metadata, **pod}
    return {"apiVersion": "apps/v1", "kind": kind, "metadata": metadata, "spec": {"template": pod}}


OBJECTS = {  # name: (the object, whether its value is shown)
    "the workload": (made("Deployment"), False),
    "its ReplicaSet": (made("ReplicaSet", "Deployment"), False),
    "its Pod": (made("Pod", "ReplicaSet"), False),
    "a Pod of its own": (made("Pod"), True),
    "another namespace": (made("Deployment", namespace="other"), True),
    "another kind": (made("DaemonSet"), True),
}


@pytest.mark.parametrize("obj, is_shown", OBJECTS.values(), ids=list(OBJECTS))
def test_a_release_without_the_mutator_masks_what_it_wrote(obj, is_shown):
    copy = encode_copy(2, [], Provenance(unmarked_copies=unmarked_copies([copier(READ)])))
    logged = json.dumps(Redactor().masked_request(manifest_review(obj), compile_copy(copy))[0])
    assert ("c0p13d" in logged, "nginx" in logged) == (is_shown, True)


@pytest.mark.parametrize("obj, is_shown", OBJECTS.values(), ids=list(OBJECTS))
def test_an_earlier_record_is_masked_as_it_is_read(obj, is_shown):
    record = {
        "request": manifest_review(obj).request,
        "redacted": [],
        "results": [],
        "patch": [],
        "facts": {},
    }
    shown = json.dumps(masked_record(record, Masks(), copies=unmarked_copies([copier(READ)])))
    assert ("c0p13d" in shown, "nginx" in shown) == (is_shown, True)


def test_a_mutator_that_reads_no_secret_leaves_nothing_to_mask():
    assert unmarked_copies([copier([{"name": "value", "variable": {"value": "plain"}}])]) == []
