"""How long after `kubectl apply` a policy holds: in Gatehouse, and as the apiserver's own policy."""

import statistics
import time
from collections.abc import Callable

from admission.values import JsonObject
from benchmarks.contenders import Contender
from benchmarks.tables import Target, print_table
from benchmarks.workload import Workload
from devtools.controlplane import ControlPlane
from devtools.gatehouse import Gatehouse
from devtools.process import wait_until

POLICIES = "/apis/policies.kyverno.io/v1/validatingpolicies"
NATIVE = "/apis/admissionregistration.k8s.io/v1"
MAPS = "/api/v1/namespaces/default/configmaps?dryRun=All"
ROUNDS = 10
TOGETHER = 20
REST_SECONDS = 3.0
"""Between rounds, so that each meets an idle server."""
GOAL_SECONDS = 1.0
IDLE_SECONDS = 20

Apply = Callable[[ControlPlane, str], None]


def run(_: Workload) -> list[Target]:
    with ControlPlane() as cluster:
        native = [_seconds(cluster, _apply_native, f"native-{n}") for n in range(ROUNDS)]
        with Gatehouse("--workers=1", "--cluster-policies", cluster=cluster) as gatehouse:
            wait_until(lambda: cluster.request("GET", POLICIES).status == 200, "the CRDs")
            _seconds(cluster, _apply, "first")
            _seconds(cluster, _remove, "first", refused=False)
            first = []
            for n in range(ROUNDS):
                first.append(_seconds(cluster, _apply, f"first-{n}"))
                _seconds(cluster, _remove, f"first-{n}", refused=False)
            _seconds(cluster, _apply, "standing")
            further = [_seconds(cluster, _apply, f"further-{n}") for n in range(ROUNDS)]
            before = gatehouse.metric("gatehouse_published_release")
            together = _seconds(cluster, _apply_many, "together")
            releases = gatehouse.metric("gatehouse_published_release") - before
            idle = _idle_share(Contender("idle", gatehouse))
    runs = {
        "A ValidatingAdmissionPolicy, in the apiserver": native,
        "The first policy for a kind, which changes the hooks": first,
        "A further policy for that kind": further,
        f"{TOGETHER} policies, one after the other": [together],
    }
    print_table(
        "From the apply to the first refusal",
        ("Change", "Median", "Longest"),
        [(name, f"{statistics.median(times):.2f} s", f"{max(times):.2f} s") for name, times in runs.items()],
    )
    slowest = max(statistics.median(first), statistics.median(further))
    return [
        Target("An applied policy is in force", "within 1 s", f"{slowest:.2f} s", slowest <= GOAL_SECONDS),
        Target(f"Releases for {TOGETHER} policies applied together", "1", f"{releases:g}", releases == 1),
        Target("An idle `serve` that follows a cluster", "under 2% of a core", f"{idle:.1%}", idle < 0.02),
    ]


def _idle_share(server: Contender) -> float:
    time.sleep(2 * REST_SECONDS)
    started = time.monotonic()
    with server.counting(1):
        time.sleep(IDLE_SECONDS)
    return server.cpu / (time.monotonic() - started)


def _seconds(cluster: ControlPlane, change: Apply, name: str, *, refused: bool = True) -> float:
    time.sleep(REST_SECONDS)
    change(cluster, name)
    started = time.monotonic()
    while (f"not {name}" in str(cluster.request("POST", MAPS, {"metadata": {"name": name}}).body)) != refused:
        if time.monotonic() - started > 60:
            raise SystemExit(f"the change to the policy {name} did not take effect")
        time.sleep(0.04)
    return time.monotonic() - started


def _spec(name: str) -> JsonObject:
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["configmaps"]}
    check = {"expression": f"object.metadata.name != '{name}'", "message": f"not {name}"}
    return {"matchConstraints": {"resourceRules": [rule]}, "validations": [check]}


def _create(cluster: ControlPlane, path: str, name: str, spec: JsonObject, **header: str) -> None:
    if (
        reply := cluster.request("POST", path, {**header, "metadata": {"name": name}, "spec": spec})
    ).status != 201:
        raise SystemExit(f"the apiserver refused a policy: {reply.body}")


def _apply(cluster: ControlPlane, name: str) -> None:
    spec = _spec(name) | {"validationActions": ["Deny"]}
    _create(cluster, POLICIES, name, spec, apiVersion="policies.kyverno.io/v1", kind="ValidatingPolicy")


def _apply_many(cluster: ControlPlane, name: str) -> None:
    for one in (*(f"{name}-{n}" for n in range(1, TOGETHER)), name):
        _apply(cluster, one)


def _apply_native(cluster: ControlPlane, name: str) -> None:
    _create(cluster, f"{NATIVE}/validatingadmissionpolicies", name, _spec(name))
    binding = {"policyName": name, "validationActions": ["Deny"]}
    _create(cluster, f"{NATIVE}/validatingadmissionpolicybindings", name, binding)


def _remove(cluster: ControlPlane, name: str) -> None:
    cluster.request("DELETE", f"{POLICIES}/{name}")
