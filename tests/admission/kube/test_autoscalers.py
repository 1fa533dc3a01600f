"""Beside a real apiserver, which gives one stored autoscaler in both versions."""

import pytest

from admission.kube.autoscalers import autoscaler_as
from admission.values import without

PATH = "/apis/autoscaling/{}/namespaces/default/horizontalpodautoscalers"
METRIC = {"name": "hits", "selector": {"matchLabels": {"a": "b"}}}
SERVICE = {"kind": "Service", "name": "web", "apiVersion": "v1"}
SOURCES = {
    "resource": {"name": "memory"},
    "containerResource": {"name": "cpu", "container": "app"},
    "pods": {"metric": METRIC},
    "object": {"describedObject": SERVICE, "metric": METRIC},
    "external": {"metric": METRIC},
}
AMOUNTS = {
    "Utilization": {"averageUtilization": 70},
    "AverageValue": {"averageValue": "500m"},
    "Value": {"value": "2k"},
}


def metric(source, kind, side="target", **fields):
    amount = ({"type": kind} if side == "target" else {}) | AMOUNTS[kind]
    return {"type": source[0].upper() + source[1:], source: SOURCES[source] | fields | {side: amount}}


def every_metric(side):
    return [
        *(metric(source, "AverageValue", side) for source in SOURCES if source != "object"),
        *(metric(source, "Utilization", side) for source in ("resource", "containerResource")),
        metric("resource", "Utilization", side, name="cpu"),
        *(metric(source, "Value", side) for source in ("object", "external")),
    ]


CONDITION = {"type": "AbleToScale", "status": "True", "lastTransitionTime": "2026-01-01T00:00:00Z"}
CASES = {  # name: (spec, status), in v2
    "plain": ({}, {}),
    "no-cpu": ({"metrics": [metric("object", "AverageValue")]}, {}),
    "behavior": ({"behavior": {"scaleDown": {"stabilizationWindowSeconds": 0}}}, {}),
    "everything": (
        {"metrics": every_metric("target")},
        {"currentReplicas": 2, "currentMetrics": every_metric("current"), "conditions": [CONDITION]},
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_it_is_converted_as_the_apiserver_does(control_plane, name):
    def send(method, version, body=None, below=""):
        reply = control_plane.request(method, PATH.format(version) + below, body)
        assert reply.status < 300, reply.body
        return reply.body | {"metadata": without(reply.body["metadata"], "managedFields")}

    spec, status = CASES[name]
    spec = spec | {
        "scaleTargetRef": SERVICE | {"apiVersion": "apps/v1", "kind": "Deployment"},
        "maxReplicas": 3,
    }
    made = send("POST", "v2", {"metadata": {"name": name, "annotations": {"a": "b"}}, "spec": spec})
    new = send("PUT", "v2", made | {"status": status | {"desiredReplicas": 1}}, f"/{name}/status")
    old = send("GET", "v1", below=f"/{name}")
    assert autoscaler_as(new, "autoscaling/v1") == old
    if name == "everything":  # v1 loses the metrics' order, and which of their values were unset
        old = send(
            "PUT", "v1", send("PUT", "v1", old, f"/{name}") | {"status": old["status"]}, f"/{name}/status"
        )
        new = send("GET", "v2", below=f"/{name}")
    assert autoscaler_as(old, "autoscaling/v2") == new
