"""Manifests with blanks, as `test` and `apply` read them and as a real apiserver does."""

import pytest

from admission.documents.yaml import load_value
from admission.kube.decoding import as_decoded
from admission.values import dig
from tests.admission.policies.kyverno.policies import policy
from tests.support.engine import release_of

POD = "{restartPolicy: Never, volumes: null, containers: [{name: a, image: a, env: null}]}"
CRON_JOB = f"kind: CronJob, apiVersion: batch/v1, spec: {{schedule: '@daily', jobTemplate: {{spec: {{template: {{spec: {POD}}}}}}}}}"
TEMPLATE = ("spec", "jobTemplate", "spec", "template")
CONFIG_MAP = "kind: ConfigMap, apiVersion: v1"
ABSENT = "absent"

CASES = {  # name: (manifest, metadata, path, what is there)
    "null annotations": (CONFIG_MAP, "annotations: null", ("metadata", "annotations"), ABSENT),
    "empty labels": (CONFIG_MAP, "labels: {}", ("metadata", "labels"), ABSENT),
    "a null label": (CONFIG_MAP, "labels: {a: null}", ("metadata", "labels"), {"a": ""}),
    "a null in data": (f"{CONFIG_MAP}, data: {{a: null}}", "", ("data",), {"a": ""}),
    "a null list": (CRON_JOB, "", (*TEMPLATE, "spec", "volumes"), ABSENT),
    "a pod template's metadata": (CRON_JOB, "", (*TEMPLATE, "metadata"), {}),
    "a job template's metadata": (CRON_JOB, "", ("spec", "jobTemplate", "metadata"), {}),
    "a role's rules": ("kind: Role, apiVersion: rbac.authorization.k8s.io/v1", "", ("rules",), None),
}
cases = pytest.mark.parametrize("body, metadata, path, expected", CASES.values(), ids=list(CASES))


def manifest_of(body, metadata):
    return load_value(f"{{{body}, metadata: {{name: blank, {metadata}}}}}")


def found(obj, path):
    return dig(obj, *path[:-1]).get(path[-1], ABSENT)


@cases
def test_decoding(body, metadata, path, expected):
    assert found(as_decoded(manifest_of(body, metadata)), path) == expected


@cases
def test_the_apiserver_gives_the_same(control_plane, body, metadata, path, expected):
    manifest = manifest_of(body, metadata)
    root = "api" if manifest["apiVersion"] == "v1" else "apis"
    url = f"/{root}/{manifest['apiVersion']}/namespaces/default/{manifest['kind'].lower()}s?dryRun=All"
    assert found(control_plane.request("POST", url, manifest).body, path) == expected


def test_a_custom_resource_keeps_its_nulls():
    widget = manifest_of("kind: Job, apiVersion: example.com/v1, spec: {template: {a: null}}", "labels: null")
    assert as_decoded(widget) == widget | {"metadata": {"name": "blank"}}


@pytest.mark.parametrize("spec", [{}, {"rules": None}, {"rules": []}])
def test_a_policy_with_no_rules_loads(spec):
    assert release_of(policy() | {"spec": spec}).rules == ()
