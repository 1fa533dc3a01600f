import json
import random
import re
import time

import pytest

from admission.base.errors import EvaluationError
from admission.documents.yaml import load_value
from admission.kube.schemas.apply import apply_configuration

POD = """
apiVersion: v1
kind: Pod
metadata: {name: p, finalizers: [example.com/a]}
spec:
  containers:
    - {name: a, image: a, ports: [{containerPort: 80, protocol: TCP}], env: [{name: A}, {name: B}, {name: C}]}
"""


def with_env(names):
    return {
        "spec": {"containers": [{"name": "a", "env": [{"name": name, "value": "new"} for name in names]}]}
    }


ORDERS = {"X": "ABCX", "B": "ABC", "XA": "XABC", "AX": "ABCX", "XBY": "AXBCY", "CA": "BCA", "CXB": "ACXB"}


@pytest.mark.parametrize("configured, order", ORDERS.items())
def test_order_of_a_merged_list(configured, order):
    env = apply_configuration(load_value(POD), with_env(configured))["spec"]["containers"][0]["env"]
    assert env == [{"name": name, "value": "new"} if name in configured else {"name": name} for name in order]


def test_a_key_has_its_default():
    configuration = load_value("spec: {containers: [{name: a, ports: [{containerPort: 80, name: http}]}]}")
    ports = apply_configuration(load_value(POD), configuration)["spec"]["containers"][0]["ports"]
    assert ports == [{"containerPort": 80, "protocol": "TCP", "name": "http"}]


def test_only_what_changes_is_copied():
    pod = load_value(POD)
    assert apply_configuration(pod, {"spec": {"containers": [{"name": "a", "image": "a"}]}}) is pod
    assert apply_configuration(pod, with_env("X"))["metadata"] is pod["metadata"]
    assert pod == load_value(POD)


def test_twins_in_the_object_survive_unless_configured():
    pod = {**load_value(POD), **with_env("ABAB")}
    assert apply_configuration(pod, with_env("A"))["spec"] == with_env("ABB")["spec"]


def test_custom_kind():
    widget = {**load_value(POD), "apiVersion": "example.com/v1"}
    configuration = {"metadata": {"finalizers": ["b"]}, "spec": {"containers": [{"name": "z"}]}}
    merged = apply_configuration(widget, configuration)
    assert (merged["metadata"]["finalizers"], merged["spec"]) == (
        ["example.com/a", "b"],
        configuration["spec"],
    )


REFUSALS = {
    "spec: {containers: [{name: a, args: [x]}]}": "atomic arrays, maps or structs: .spec.containers[0].args",
    "spec: {nodeSelector: {a: b}}": "atomic arrays, maps or structs: .spec.nodeSelector",
    "spec: {imagePullSecrets: [{name: a}]}": "atomic arrays, maps or structs: .spec.imagePullSecrets[0]",
    "spec: {hostname: null}": "spec.hostname: an ApplyConfiguration cannot hold null",
    "spec: {containers: [{name: a}, {name: a}]}": "spec.containers: the configuration lists an item twice",
    "spec: {containers: [a]}": "spec.containers[0]: an item of this list must be a map with name",
}


@pytest.mark.parametrize("configuration, message", REFUSALS.items())
def test_refusal(configuration, message):
    with pytest.raises(EvaluationError, match=re.escape(message)):
        apply_configuration(load_value(POD), load_value(configuration))


def as_cel(value, type_name="Object"):
    if isinstance(value, dict):
        fields = ", ".join(f"{key}: {as_cel(item, f'{type_name}.{key}')}" for key, item in value.items())
        return f"{type_name}{{{fields}}}"
    if isinstance(value, list):
        return f"[{', '.join(as_cel(item, type_name) for item in value)}]"
    return json.dumps(value)


def test_the_apiserver_merges_alike(control_plane):
    rng = random.Random(1)
    configurations = [
        *(with_env(rng.sample("ABCXYZ", rng.randint(1, 5))) for _ in range(25)),
        *map(load_value, REFUSALS),
        load_value("metadata: {finalizers: [example.com/b, example.com/a]}"),
        load_value("spec: {containers: [{name: a, ports: [{containerPort: 80, name: http}]}]}"),
    ]
    api = "/apis/admissionregistration.k8s.io/v1beta1"
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}
    for number, configuration in enumerate(configurations):
        name = f"apply-merge-{number}"
        mutation = {
            "patchType": "ApplyConfiguration",
            "applyConfiguration": {"expression": as_cel(configuration)},
        }
        scope = {"resourceRules": [{**rule, "resourceNames": [name]}]}
        policy = {"matchConstraints": scope, "reinvocationPolicy": "Never", "mutations": [mutation]}
        for resource, spec in (("policies", policy), ("policybindings", {"policyName": name})):
            body = {"metadata": {"name": name}, "spec": spec}
            assert control_plane.request("POST", f"{api}/mutatingadmission{resource}", body).status == 201

    def stored(pod, name):
        body = {**pod, "metadata": {**pod["metadata"], "name": name}}
        reply = control_plane.request("POST", "/api/v1/namespaces/default/pods?dryRun=All", body)
        return (
            (reply.body["metadata"]["finalizers"], reply.body["spec"]) if reply.status == 201 else "refused"
        )

    def ours(configuration):
        try:
            return stored(apply_configuration(load_value(POD), configuration), "apply-merge-none")
        except EvaluationError:
            return "refused"

    expected = [ours(configuration) for configuration in configurations]
    assert expected.count("refused") == len(REFUSALS)
    deadline = time.monotonic() + 30  # policies take effect a moment after they are saved
    while True:
        theirs = [stored(load_value(POD), f"apply-merge-{number}") for number in range(len(expected))]
        if theirs == expected or time.monotonic() > deadline:
            break
        time.sleep(0.5)
    assert theirs == expected
