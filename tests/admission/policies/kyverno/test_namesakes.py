"""Custom resources that are called as Kubernetes' own workloads are."""

import pytest

from admission.policies.kyverno.autogen import ANNOTATION
from tests.admission.policies.kyverno.policies import our_verdicts, policy, workload

DENY = "validate: {deny: {}}"
KINDS = ("Deployment", "DaemonSet", "StatefulSet", "ReplicaSet", "ReplicationController", "Job", "CronJob")


def custom(kind, pod="{}"):
    return workload(kind, pod, name="custom") | {"apiVersion": "example.com/v1"}


def judged(document, *resources):
    return {name: verdict for (_, _, name), verdict in our_verdicts([document], resources).items()}


@pytest.mark.parametrize("annotation", [None, "all", ",".join(KINDS)])
@pytest.mark.parametrize("kind", KINDS)
def test_a_pod_rule_extends_to_the_built_in_kind_alone(kind, annotation):
    document = policy(DENY, metadata={"annotations": {ANNOTATION: annotation} if annotation else {}})
    assert judged(document, workload(kind), custom(kind)) == {"web": "fail"}


def test_the_annotation_can_name_one_with_its_group():
    document = policy(DENY, metadata={"annotations": {ANNOTATION: "Job,example.com/*/Job"}})
    assert judged(document, workload("Job"), custom("Job")) == {"web": "fail", "custom": "fail"}


def test_a_rule_for_a_custom_pod_does_not_extend():
    document = policy(f"match: {{resources: {{kinds: [example.com/v1/Pod]}}}}\n{DENY}")
    assert judged(document, workload("Deployment"), custom("Pod")) == {"custom": "fail"}


def test_pod_security_passes_no_namesake_that_it_cannot_read():
    document = policy("match: {resources: {kinds: [Job]}}\nvalidate: {podSecurity: {level: baseline}}")
    assert judged(document, custom("Job", "spec: {hostPID: true}")) == {"custom": "fail"}
    assert judged(document, custom("Job") | {"spec": {"tasks": []}}) == {}
