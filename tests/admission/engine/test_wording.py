"""What people read of a denial, and of a rule that did not match."""

import pytest

from admission.cluster.no_cluster import NoCluster
from admission.engine.decide import admit
from admission.engine.reply import response
from admission.kube.manifest_review import manifest_review
from admission.releases.linking import compile_release
from tests.support.engine import documents, pod


def decided(obj, resources=None, operation="CREATE", **validate):
    rule = {
        "name": "r",
        "match": {"any": [{"resources": resources or {"kinds": ["Pod"]}}]},
        "validate": {"failureAction": "Enforce", **(validate or {"deny": {}})},
    }
    metadata = {"name": "p", "annotations": {"pod-policies.kyverno.io/autogen-controllers": "none"}}
    policy = {"apiVersion": "kyverno.io/v1", "kind": "ClusterPolicy", "metadata": metadata}
    release = compile_release(documents(policy | {"spec": {"rules": [rule]}}))
    return admit(release, manifest_review(obj, operation=operation), NoCluster(), explain=True)[-1]


def told(decision):
    return [str(violation) for violation in decision.results[0].outcome.violations]


def with_images(**lists):
    return pod(
        spec={key: [{"name": n, "image": i} for n, i in pairs.items()] for key, pairs in lists.items()}
    )


MISSES = {
    "kind": ({"kinds": ["Service", "Ingress"]}, "the kind Pod; it wants Service or Ingress"),
    "version": ({"kinds": ["example.com/v2/Pod"]}, "the API version v1; it wants example.com/v2"),
    "operation": ({"kinds": ["Pod"], "operations": ["DELETE"]}, "the operation CREATE; it wants DELETE"),
    "namespace": ({"kinds": ["Pod"], "namespaces": ["a", "b-*"]}, "the namespace shop; it wants a or b-*"),
}


@pytest.mark.parametrize("resources, why", MISSES.values(), ids=list(MISSES))
def test_a_miss_names_its_part_and_what_the_rule_wants(resources, why):
    assert decided(pod(), resources).results[0].outcome.note == f"the rule does not cover {why}"


def test_every_offending_container_is_named():
    tagged = [{"image": "!*:latest"}]
    obj = with_images(
        containers={"a": "a:latest", "b": "b:1", "c": "c:latest"}, initContainers={"i": "i:latest"}
    )
    assert told(decided(obj, pattern={"spec": {"containers": tagged, "=(initContainers)": tagged}})) == [
        f'spec.{place}.image: container {name}: expected "!*:latest", found "{name}:latest"'
        for place, name in (("initContainers[0]", "i"), ("containers[0]", "a"), ("containers[2]", "c"))
    ]


def test_each_alternative_names_its_containers():
    either = [{"spec": {"hostPID": True}}, {"spec": {"containers": [{"image": "ok"}]}}]
    assert told(decided(with_images(containers={"a": "x", "b": "ok", "c": "y"}), anyPattern=either)) == [
        "spec.hostPID: expected true, but it is not set; "
        'or spec.containers[0].image: container a: expected "ok", found "x", '
        'and spec.containers[2].image: container c: expected "ok", found "y"'
    ]


@pytest.mark.parametrize(
    "metadata, text",
    [
        ({}, "metadata.labels: this field is required"),
        ({"labels": {"a": "b"}}, "metadata.labels.team: this field is required"),
        ({"labels": {"team": ""}}, "metadata.labels.team: this field is required, and may not be empty"),
    ],
)
def test_what_is_missing_is_said_to_be_required(metadata, text):
    obj = pod() | {"metadata": {"name": "web"} | metadata}
    assert told(decided(obj, pattern={"metadata": {"labels": {"team": "?*"}}})) == [text]


def test_a_denial_links_to_its_decision_if_the_portal_is_known():
    decision = decided(pod())
    plain = response(decision)["status"]["message"]
    link = f"https://portal.test/admin/log/decision/{decision.id}/change/"
    assert response(decision, "https://portal.test")["status"]["message"] == f"{plain}\nDetails: {link}"
