"""Gatekeeper's templates in a running Gatehouse, beside `opa run --server` with the same Rego."""

import re
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

import orjson
import yaml

from admission.values import JsonObject, with_value
from benchmarks.apiserver import endpoint_of
from benchmarks.contenders import Contender, Opa, require_agreement
from benchmarks.load import Answer, answered, percentile, send
from benchmarks.tables import Target, against_opa, micro, milli, print_table
from benchmarks.webhook import ROUNDS
from benchmarks.workload import BENCH, OWN_POLICIES, Workload, pods, review_body
from devtools.controlplane import ControlPlane
from devtools.gatehouse import Gatehouse

LIBRARY = BENCH.parent / "conformance" / "gatekeeper" / "library" / "pod-security-policy"
INGRESSES_A_NAMESPACE = 20

_REVIEW = """package bench
review = {"response": {"allowed": count(messages) == 0, "status": {"message": concat("\\n", messages)}}}
"""


def run_library(workload: Workload) -> list[Target]:
    """Each Pod Security template of the library, with the first constraint of its suite."""
    pairs = [_first_test(suite) for suite in sorted(LIBRARY.glob("*/suite.yaml"))]
    sample = [review_body(pod) for pod in pods(100)]
    with ExitStack() as stack:
        contenders = []
        for name, prepare in (
            ("Gatehouse, Rego", _only_rego),
            ("Gatehouse, CEL where a template has it", dict),
        ):
            gatehouse = stack.enter_context(Gatehouse("--workers=1"))
            gatehouse.publish(*(one for pair in pairs for one in (prepare(pair[0]), pair[1])))
            contenders.append(Contender(name, gatehouse))
        ours, opa = contenders[0], Contender("OPA", _start_opa(stack, pairs, {}))
        contenders.append(opa)
        _require_same_messages(ours, opa, sample)
        require_agreement({one.name: one.verdicts(sample) for one in contenders})
        for _ in range(ROUNDS):
            bodies = [review_body(pod) for pod in pods(max(workload.requests // ROUNDS, 10), seed=ours.calls)]
            for contender in contenders:
                contender.measure(bodies)
    print_table(
        f"The {len(pairs)} Pod Security constraints of Gatekeeper's library, over TLS",
        ("Server", "Answering CPU", "All CPU", "Highest rate"),
        [
            (one.name, micro(one.answering_cpu), micro(one.cpu), f"{one.highest_rate:,.0f}/s")
            for one in contenders
        ],
    )
    return [
        against_opa("The webhook's CPU, for Gatekeeper's constraints", 0.5, ours.answering_cpu / opa.cpu),
        against_opa("The CPU of all processes, for Gatekeeper's constraints", 1, ours.cpu / opa.cpu),
    ]


def run_inventory(workload: Workload) -> list[Target]:
    """Gatehouse watches the Ingresses of a real kube-apiserver, and OPA holds the same ones as data."""
    template, constraint, sync = yaml.safe_load_all((OWN_POLICIES / "unique-hosts.yaml").read_text())
    # One in five asks for a host that is taken.
    hosts = (number if number % 5 == 0 else -number for number in range(max(workload.requests // 100, 10)))
    bodies = [review_body(_ingress("new", "default", host)) for host in hosts]
    with ExitStack() as stack:
        cluster = stack.enter_context(ControlPlane())
        inventory = _fill(cluster, workload.ingresses)
        gatehouse = stack.enter_context(Gatehouse("--workers=1", cluster=cluster))
        gatehouse.publish(template, constraint, sync)
        ours = Contender("Gatehouse", gatehouse)
        opa = Contender("OPA", _start_opa(stack, [(template, constraint)], inventory))
        _require_same_messages(ours, opa, bodies[:10])
        answers: dict[str, list[Answer]] = {ours.name: [], opa.name: []}
        for _ in range(ROUNDS):
            for one in (ours, opa):
                with one.counting(len(bodies)):
                    answers[one.name] += answered(send(one.endpoint, bodies, connections=1))
    print_table(
        f"A host's uniqueness among {workload.ingresses:,} Ingresses, one review at a time",
        ("Server", "p50", "p99", "Answering CPU"),
        [
            (one.name, *(milli(percentile(answers[one.name], n)) for n in (50, 99)), milli(one.answering_cpu))
            for one in (ours, opa)
        ],
    )
    ratio = percentile(answers[ours.name], 50) / percentile(answers[opa.name], 50)
    return [against_opa(f"p50 of a uniqueness check over {workload.ingresses:,} Ingresses", 1, ratio)]


def _first_test(suite: Path) -> tuple[JsonObject, JsonObject]:
    test = yaml.safe_load(suite.read_text())["tests"][0]
    template, constraint = (
        yaml.safe_load((suite.parent / test[key]).read_text()) for key in ("template", "constraint")
    )
    return template, constraint


def _source(template: JsonObject) -> JsonObject:
    (target,) = template["spec"]["targets"]
    return next(
        one for one in (target, *(code["source"] for code in target.get("code", ()))) if "rego" in one
    )


def _only_rego(template: JsonObject) -> JsonObject:
    """Of two engines, Gatekeeper and Gatehouse run the CEL one."""
    target = _source(template) | {"target": "admission.k8s.gatekeeper.sh"}
    return dict(with_value(template, ("spec", "targets"), [target]))


def _start_opa(
    stack: ExitStack, pairs: Iterable[tuple[JsonObject, JsonObject]], inventory: JsonObject
) -> Opa:
    """Each template's packages get a prefix, since their libs have the same names."""
    folder, review = Path(stack.enter_context(TemporaryDirectory())), _REVIEW
    for number, (template, constraint) in enumerate(pairs):
        source, prefix = _source(template), f"t{number}"
        for index, text in enumerate((source["rego"], *source.get("libs", ()))):
            moved = re.sub("(?m)^package ", f"package {prefix}.", text).replace(
                "data.lib.", f"data.{prefix}.lib."
            )
            (folder / f"{prefix}-{index}.rego").write_text(moved)
        package = re.findall(r"(?m)^package (\S+)", source["rego"])[0]
        parameters = orjson.dumps(constraint["spec"].get("parameters", {})).decode()
        review += (
            f'messages[found.msg] {{ given := {{"review": input.request, "parameters": {parameters}}}\n'
            f"data.{prefix}.{package}.violation[found] with input as given }}\n"
        )
    (folder / "review.rego").write_text(review)
    (folder / "data.json").write_bytes(orjson.dumps({"inventory": inventory}))
    return stack.enter_context(Opa(folder, "--v0-compatible"))


def _require_same_messages(ours: Contender, opa: Contender, bodies: list[bytes]) -> None:
    replies = (answered(send(one.endpoint, bodies, connections=1)) for one in (ours, opa))
    for own, other in zip(*replies, strict=True):
        found, wanted = (
            orjson.loads(one.body)["response"].get("status", {}).get("message", "") for one in (own, other)
        )
        if bool(found) != bool(wanted) or not all(line in found for line in wanted.splitlines()):
            raise SystemExit(f"{ours.name} and OPA disagree:\n{found}\n\n{wanted}")
    ours.settle()


def _ingress(name: str, namespace: str, host: int) -> JsonObject:
    backend = {"service": {"name": name, "port": {"number": 80}}}
    rule = {
        "host": f"site{host}.example.com",
        "http": {"paths": [{"path": "/", "pathType": "Prefix", "backend": backend}]},
    }
    return {
        "apiVersion": "networking.k8s.io/v1",
        "kind": "Ingress",
        "metadata": {"name": name, "namespace": namespace},
        "spec": {"rules": [rule]},
    }


def _fill(cluster: ControlPlane, count: int) -> JsonObject:
    """Creates the Ingresses, and gives them as `data.inventory` holds them."""
    namespaces = {}
    for first in range(0, count, INGRESSES_A_NAMESPACE):
        namespace, numbers = f"team-{first}", range(first, min(first + INGRESSES_A_NAMESPACE, count))
        cluster.request("POST", "/api/v1/namespaces", {"metadata": {"name": namespace}})
        endpoint = endpoint_of(cluster, f"/apis/networking.k8s.io/v1/namespaces/{namespace}/ingresses")
        answers = send(
            endpoint, [orjson.dumps(_ingress(f"web-{n}", namespace, n)) for n in numbers], connections=4
        )
        if refused := [answer.body for answer in answers if answer.status != 201]:
            raise SystemExit(f"the apiserver refused an Ingress: {refused[0]!r}")
        created = [orjson.loads(answer.body) for answer in answers]
        namespaces[namespace] = {
            "networking.k8s.io/v1": {"Ingress": {one["metadata"]["name"]: one for one in created}}
        }
    return {"namespace": namespaces}
