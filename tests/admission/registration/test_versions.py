"""On a real apiserver: a rule sees an object only in a version that it asked for."""

import json

import pytest

from admission.cluster.connection import Connection
from admission.kube.review import Origin, Phase
from admission.registration.version_conflicts import conflicts_on
from admission.targets import EVERYTHING, Target
from tests.admission.policies.kyverno.policies import deny, policy
from tests.admission.registration.configurations import made
from tests.support.crds import install_crd
from tests.support.engine import mutate, release_of, validate
from tests.support.steps import step

HPAS = "horizontalpodautoscalers"
HPA_V1, HPA_V2 = (f"autoscaling/{version}/HorizontalPodAutoscaler" for version in ("v1", "v2"))
CPU_V1 = deny("{{ request.object.spec.targetCPUUtilizationPercentage }}", "GreaterThan", 80)
CPU_V2 = deny("{{ request.object.spec.metrics[0].resource.target.averageUtilization }}", "GreaterThan", 80)
OWNED = "validate: {pattern: {metadata: {X(annotations): 'null'}}}"


def rule(kind, body, **resources):
    return f"match: {json.dumps({'any': [{'resources': {'kinds': [kind], **resources}}]})}\n{body}"


def enforcing(name, *rules):
    return policy(*rules, name=name, validationFailureAction="Enforce")


def native(name, group, version, resource, expression, match_policy="Equivalent"):
    rules = [
        {"apiGroups": [group], "apiVersions": [version], "resources": [resource], "operations": ["CREATE"]}
    ]
    head = {"apiVersion": "admissionregistration.k8s.io/v1", "metadata": {"name": name}}
    spec = {
        "matchConstraints": {"matchPolicy": match_policy, "resourceRules": rules},
        "validations": [{"expression": expression}],
    }
    binding = {"policyName": name, "validationActions": ["Deny"]}
    return (
        head | {"kind": "ValidatingAdmissionPolicy", "spec": spec},
        head | {"kind": "ValidatingAdmissionPolicyBinding", "spec": binding},
    )


def hpa(version, cpu, name="a"):
    target = {"type": "Utilization", "averageUtilization": cpu}
    spec = {"scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "a"}, "maxReplicas": 3}
    spec |= (
        {"targetCPUUtilizationPercentage": cpu}
        if version == "v1"
        else {"metrics": [{"type": "Resource", "resource": {"name": "cpu", "target": target}}]}
    )
    head = {"apiVersion": f"autoscaling/{version}", "kind": "HorizontalPodAutoscaler"}
    return head | {"metadata": {"name": name}, "spec": spec}


@pytest.fixture
def create(guarded_cluster):
    guarded_cluster.roll_back()

    def send(resource, body):
        path = f"/apis/{body['apiVersion']}/namespaces/default/{resource}?dryRun=All"
        return guarded_cluster.cluster.request("POST", path, body)

    return send


WIDER = {
    "any version": policy(rule("HorizontalPodAutoscaler", OWNED), name="wide"),
    "a closed wildcard": enforcing("wide", rule("*", deny("{{ request.object.metadata.name }}", value="x"))),
}


@pytest.mark.parametrize(
    "wider, kind, check",
    [(WIDER["any version"], HPA_V1, CPU_V1), (WIDER["a closed wildcard"], HPA_V2, CPU_V2)],
    ids=list(WIDER),
)
def test_the_apiserver_converts_beside_a_wider_step(guarded_cluster, create, wider, kind, check):
    guarded_cluster.publish(enforcing("cpu", rule(kind, check)), wider)
    for version in ("v1", "v2"):
        before = guarded_cluster.metric("gatehouse_review_seconds_count", phase="validate")
        good, bad = (create(HPAS, hpa(version, cpu)) for cpu in (50, 90))
        assert (good.status, bad.status, "[cpu/r]" in bad.body["message"]) == (201, 403, True)
        if wider is WIDER["any version"]:  # a wildcard gets the apiserver's own writes too
            assert guarded_cluster.metric("gatehouse_review_seconds_count", phase="validate") == before + 2
        else:
            assert "[wide/r]" in create(HPAS, hpa(version, 50, name="x")).body["message"]


def test_each_step_gets_an_autoscaler_in_its_own_version(guarded_cluster, create):
    low = deny("{{ request.object.spec.targetCPUUtilizationPercentage }}", "LessThan", 20)

    def setting(kind, **spec):
        mutate = f"mutate: {json.dumps({'patchStrategicMerge': {'spec': spec}})}"
        return policy(rule(kind, mutate, names=["set"]), name=f"set-{kind.split('/')[1]}")

    setters = setting(HPA_V1, targetCPUUtilizationPercentage=60), setting(HPA_V2, minReplicas=2)
    documents = enforcing("new", rule(HPA_V2, CPU_V2)), enforcing("old", rule(HPA_V1, low)), *setters
    guarded_cluster.publish(*documents)
    for version in ("v1", "v2"):
        too_low, good, too_high = (create(HPAS, hpa(version, cpu)) for cpu in (10, 50, 90))
        assert (too_low.status, good.status, too_high.status) == (403, 201, 403)
        assert ("[old/r]" in too_low.body["message"], "[new/r]" in too_high.body["message"]) == (True, True)
        stored = create(HPAS, hpa(version, 50, name="set")).body
        assert stored["spec"] == hpa(version, 60)["spec"] | {"minReplicas": 2}
    for connection in (Connection(guarded_cluster.cluster.kubeconfig), Connection()):
        assert conflicts_on(connection, release_of(*documents)) == []


def test_a_mutator_for_another_version_changes_nothing_else():
    manifest = hpa("v2", 50)
    memory = {"name": "memory", "target": {"type": "AverageValue", "averageValue": "1Gi"}}
    manifest["spec"]["metrics"].append({"type": "Resource", "resource": memory})
    body = f"mutate: {json.dumps({'patchStrategicMerge': {'spec': {'maxReplicas': 9}}})}"
    decision = mutate(release_of(policy(rule(HPA_V1, body))), manifest, origin=Origin.APISERVER)
    assert [(one["path"], one["value"]) for one in decision.patch] == [("/spec/maxReplicas", 9)]


def test_two_versions_with_no_known_conversion_are_one_steps_error():
    documents = (
        *native("new", "events.k8s.io", "v1", "events", "true"),
        *native("old", "", "v1", "events", "true"),
    )
    cause = (
        "it needs events as events.k8s.io/v1, and Gatehouse cannot convert them from v1; "
        "write all steps that name a version of events for the same one"
    )
    release, event = release_of(*documents), {"apiVersion": "v1", "kind": "Event", "metadata": {"name": "a"}}
    new, old = validate(release, event, origin=Origin.APISERVER).results
    assert (new.status, new.outcome.message, old.status) == ("error", cause, "pass")
    assert conflicts_on(Connection(), release) == [f"new will end in an error: {cause}"]


def test_a_policy_with_a_rule_for_each_version_needs_no_conversion(guarded_cluster, create):
    guarded_cluster.publish(both := enforcing("cpu", rule(HPA_V1, CPU_V1), rule(HPA_V2, CPU_V2)))
    assert [create(HPAS, hpa(v, cpu)).status for v in ("v1", "v2") for cpu in (50, 90)] == [201, 403] * 2
    assert conflicts_on(Connection(), release_of(both)) == []


def test_each_step_gets_a_custom_resource_in_its_own_version(guarded_cluster, create):
    install_crd(guarded_cluster.cluster, "farm.example", "Goat", "goats", versions=("v1", "v2"))

    def only(version):
        seen = f"object.apiVersion == 'farm.example/{version}' && request.kind.version == '{version}'"
        return native(
            version, "farm.example", version, "goats", f"{seen} && object.metadata.name != '{version}'"
        )

    def marking(version):
        patch = {"metadata": {"annotations": {version: "{{ request.object.apiVersion }}"}}}
        mutate = f"mutate: {json.dumps({'patchStrategicMerge': patch})}"
        return policy(rule(f"farm.example/{version}/Goat", mutate), name=f"mark-{version}")

    documents = (
        *only("v1"),
        *only("v2"),
        *native("unserved", "farm.example", "v3", "goats", "false"),
        *native("exact", "farm.example", "v1", "goats", "object.metadata.name != 'exact'", "Exact"),
        marking("v1"),
        marking("v2"),
    )
    guarded_cluster.publish(*documents)
    for version in ("v1", "v2"):
        head = {"apiVersion": f"farm.example/{version}", "kind": "Goat"}
        good, *others = (
            create("goats", head | {"metadata": {"name": n}}) for n in ("a", "v1", "v2", "exact")
        )
        assert (good.status, good.body["apiVersion"]) == (201, head["apiVersion"]), good.body
        assert good.body["metadata"]["annotations"] == {"v1": "farm.example/v1", "v2": "farm.example/v2"}
        assert [one.status < 300 for one in others] == [False, False, version == "v2"]
    assert conflicts_on(Connection(guarded_cluster.cluster.kubeconfig), release_of(*documents)) == []


def test_a_manifest_in_another_version_is_not_judged_as_it_is():
    release = release_of(*native("cpu", "autoscaling", "v2", HPAS, "!has(object.spec.metrics)"))
    assert [one.status for one in validate(release, hpa("v1", 90), origin=Origin.STAGED).results] == ["fail"]
    release = release_of(*native("note", "events.k8s.io", "v1", "events", "!has(object.note)"))
    event = {"apiVersion": "v1", "kind": "Event", "metadata": {"name": "a"}, "message": "m"}
    (result,) = validate(release, event, origin=Origin.STAGED).results
    assert (result.status, result.outcome.message.rpartition("; ")[2]) == (
        "error",
        "write the manifest for events.k8s.io/v1",
    )


def for_hpas(version, **fields):
    return step(Target("autoscaling", version, HPAS, equivalent=True), **fields)


SENT = {  # name: (steps, the versions of HorizontalPodAutoscalers in the hooks that convert)
    "the preferred one wins": ([for_hpas("v1"), for_hpas("v2")], ["v2"]),
    "an audit gives way": ([for_hpas("v1"), for_hpas("v2", mode="audit")], ["v1"]),
    "a tenant gives way": ([for_hpas("v1", mode="audit"), for_hpas("v2", namespace="shop")], ["v1"]),
    "a tenant imposes no old version": ([step(EVERYTHING), for_hpas("v1", namespace="shop")], []),
    "nor on another tenant": ([for_hpas("*", namespace="bank"), for_hpas("v1", namespace="shop")], []),
    "but may have the preferred one": ([step(EVERYTHING), for_hpas("v2", namespace="shop")], ["v2"]),
    "one step alone needs no more hooks": ([for_hpas("v1")], []),
}


@pytest.mark.parametrize("steps, versions", SENT.values(), ids=list(SENT))
def test_whose_version_is_sent(steps, versions):
    hooks = [hook for hook in made(*steps, phase=Phase.VALIDATE)["webhooks"] if "-converted" in hook["name"]]
    assert sorted({v for hook in hooks for one in hook["rules"] for v in one["apiVersions"]}) == versions
