"""A pod's creation through a real kube-apiserver: with no policy, with its own, and with Gatehouse."""

import ssl

import orjson
import psutil
import yaml

from admission.values import JsonObject, with_value
from benchmarks.contenders import require_agreement
from benchmarks.load import Answer, Endpoint, percentile, send
from benchmarks.tables import Target, milli, print_table
from benchmarks.workload import Workload, native_policies, pods
from devtools.controlplane import ControlPlane
from devtools.gatehouse import Gatehouse
from devtools.process import wait_until

PODS = "/api/v1/namespaces/default/pods"
NATIVE = "/apis/admissionregistration.k8s.io/v1"
COLLECTIONS = {
    "ValidatingAdmissionPolicy": f"{NATIVE}/validatingadmissionpolicies",
    "ValidatingAdmissionPolicyBinding": f"{NATIVE}/validatingadmissionpolicybindings",
}


def run(workload: Workload) -> list[Target]:
    """Always on the Pod Security checks, since only those exist as native policies."""
    manifests = [
        with_value(pod, ("metadata",), {"generateName": f"{pod['metadata']['name']}-"})
        for pod in pods(max(workload.requests // 10, 10))
    ]
    runs = {}
    with ControlPlane() as cluster:
        _create(cluster, manifests)  # a new apiserver is slow at first
        runs["No policy"] = _create(cluster, manifests)
        for document in native_policies():
            if (reply := cluster.request("POST", COLLECTIONS[document["kind"]], document)).status != 201:
                raise SystemExit(f"the apiserver refused a policy: {reply.body}")
        _wait_for_verdicts(cluster, manifests, refusing=True)
        runs["ValidatingAdmissionPolicies"] = _create(cluster, manifests)
        for collection in COLLECTIONS.values():
            cluster.request("DELETE", collection)
        _wait_for_verdicts(cluster, manifests, refusing=False)
        with Gatehouse("--workers=1", cluster=cluster) as gatehouse:
            gatehouse.publish(Workload().policies, mode="enforce")
            _wait_for_verdicts(cluster, manifests, refusing=True)
            runs["Gatehouse"] = _create(cluster, manifests)
    created = {name: [answer.status == 201 for answer in answers] for name, (answers, _) in runs.items()}
    if not all(created.pop("No policy")):
        raise SystemExit("the apiserver refused a pod with no policy in force")
    require_agreement(created)
    print_table(
        "A pod's creation through kube-apiserver, one at a time",
        ("Checks", "p50", "p99", "The apiserver's CPU"),
        [
            (
                name,
                *(milli(percentile((a for a in answers if a.status == 201), n)) for n in (50, 99)),
                milli(cpu),
            )
            for name, (answers, cpu) in runs.items()
        ],
    )
    return []


def endpoint_of(cluster: ControlPlane, path: str) -> Endpoint:
    token = yaml.safe_load(cluster.kubeconfig.read_text())["users"][0]["user"]["token"]
    trust = ssl.create_default_context(cafile=cluster.folder / "tls.crt")
    return Endpoint(cluster.port, path, trust, f"Authorization: Bearer {token}\r\n")


def _create(cluster: ControlPlane, manifests: list[JsonObject]) -> tuple[list[Answer], float]:
    """The answers, and the apiserver's CPU seconds for each."""
    endpoint = endpoint_of(cluster, PODS)
    apiserver = psutil.Process(cluster.processes[-1].pid)
    before = sum(apiserver.cpu_times()[:2])
    answers = send(endpoint, map(orjson.dumps, manifests), connections=1)
    return answers, (sum(apiserver.cpu_times()[:2]) - before) / len(answers)


def _wait_for_verdicts(cluster: ControlPlane, manifests: list[JsonObject], *, refusing: bool) -> None:
    bad = [pod for pod in manifests if pod["metadata"]["generateName"].startswith("bad-")]

    def is_refused(pod: JsonObject) -> bool:
        return cluster.request("POST", f"{PODS}?dryRun=All", pod).status != 201

    wait_until(
        lambda: all(is_refused(pod) == refusing for pod in bad), "the apiserver to follow the policies"
    )
