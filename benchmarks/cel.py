"""CPU time of typical policy expressions: compiled here, written in plain Python, and in cel-expr-python.

Run `python -m benchmarks.cel`. The exit status is 1 if an expression takes over 5 times plain Python's time.
"""

import math
import re
import sys
import time
import timeit
from collections.abc import Callable
from functools import partial
from statistics import geometric_mean
from typing import Any

from cel_expr_python import cel
from cel_expr_python.ext import ext_optional, ext_strings

from admission.base.limits import Deadline
from admission.languages.cel import KUBERNETES
from benchmarks.tables import print_table

TARGET = 5
ROUNDS = 15
ROUND_SECONDS = 0.005

POD = {
    "apiVersion": "v1",
    "kind": "Pod",
    "metadata": {
        "name": "checkout-7d9c6b5f4-x2x8k",
        "namespace": "shop",
        "labels": {"app": "checkout", "team": "payments", "env": "prod"},
        "annotations": {"prometheus.io/scrape": "true", "prometheus.io/port": "9090"},
    },
    "spec": {
        "terminationGracePeriodSeconds": 30,
        "volumes": [{"name": "tmp", "emptyDir": {}}, {"name": "config", "configMap": {"name": "checkout"}}],
        "containers": [
            {
                "name": name,
                "image": f"registry.example.com/shop/{name}:1.4.2",
                "ports": [{"containerPort": port}, {"containerPort": port + 1000}],
                "resources": {"limits": {"cpu": "500m", "memory": "256Mi"}},
                "securityContext": {"privileged": False, "capabilities": {"drop": ["ALL"]}},
            }
            for name, port in (("app", 8080), ("proxy", 8443), ("metrics", 9090))
        ],
    },
}
_VERSIONED = re.compile(r":[0-9]+\.[0-9]+\.[0-9]+$")

# Each is true of POD, so that no loop ends early.
CASES: dict[str, tuple[str, Callable[[Any], bool]]] = {
    "number limit": (
        "object.spec.terminationGracePeriodSeconds <= 60",
        lambda pod: pod["spec"]["terminationGracePeriodSeconds"] <= 60,
    ),
    "host network": (
        "!has(object.spec.hostNetwork) || object.spec.hostNetwork == false",
        lambda pod: "hostNetwork" not in pod["spec"] or pod["spec"]["hostNetwork"] is False,
    ),
    "label value": (
        "has(object.metadata.labels) && object.metadata.labels['env'] in ['dev', 'prod']",
        lambda pod: "labels" in pod["metadata"] and pod["metadata"]["labels"]["env"] in ("dev", "prod"),
    ),
    "required labels": (
        "['app', 'team'].all(name, name in object.metadata.labels)",
        lambda pod: all(name in pod["metadata"]["labels"] for name in ("app", "team")),
    ),
    "registry": (
        "object.spec.containers.all(c, c.image.startsWith('registry.example.com/'))",
        lambda pod: all(c["image"].startswith("registry.example.com/") for c in pod["spec"]["containers"]),
    ),
    "image tag": (
        "object.spec.containers.all(c, c.image.contains(':') && c.image.split(':')[1] != 'latest')",
        lambda pod: all(
            ":" in c["image"] and c["image"].split(":")[1] != "latest" for c in pod["spec"]["containers"]
        ),
    ),
    "regex": (
        r"object.spec.containers.all(c, c.image.matches(r':[0-9]+\.[0-9]+\.[0-9]+$'))",
        lambda pod: all(_VERSIONED.search(c["image"]) for c in pod["spec"]["containers"]),
    ),
    "resource limits": (
        "object.spec.containers.all(c, has(c.resources) && has(c.resources.limits)"
        " && has(c.resources.limits.memory))",
        lambda pod: all(
            "resources" in c and "limits" in c["resources"] and "memory" in c["resources"]["limits"]
            for c in pod["spec"]["containers"]
        ),
    ),
    "privileged": (
        "(object.spec.containers + object.spec.?initContainers.orValue([]))"
        ".all(c, !c.?securityContext.?privileged.orValue(false))",
        lambda pod: all(
            not c.get("securityContext", {}).get("privileged", False)
            for c in pod["spec"]["containers"] + pod["spec"].get("initContainers", [])
        ),
    ),
    "capabilities": (
        "object.spec.containers.all(c, 'ALL' in c.securityContext.capabilities.drop)",
        lambda pod: all(
            "ALL" in c["securityContext"]["capabilities"]["drop"] for c in pod["spec"]["containers"]
        ),
    ),
    "host ports": (
        "object.spec.containers.all(c, !has(c.ports) || c.ports.all(p, !has(p.hostPort) || p.hostPort == 0))",
        lambda pod: all(
            p.get("hostPort", 0) == 0 for c in pod["spec"]["containers"] for p in c.get("ports", ())
        ),
    ),
    "host paths": (
        "size(object.spec.volumes.filter(v, has(v.hostPath))) == 0",
        lambda pod: len([v for v in pod["spec"]["volumes"] if "hostPath" in v]) == 0,
    ),
}


def fastest(*contenders: Callable[[], object]) -> list[float]:
    """Each one's least CPU time a call, in microseconds. They take turns, so that load falls on all alike."""
    timers = [timeit.Timer(each, timer=time.process_time) for each in contenders]
    counts = [math.ceil(ROUND_SECONDS * 100 / timer.timeit(100)) for timer in timers]
    rounds = [
        [timer.timeit(count) / count for timer, count in zip(timers, counts, strict=True)]
        for _ in range(ROUNDS)
    ]
    return [min(column) * 1e6 for column in zip(*rounds, strict=True)]


def measure(source: str, plain: Callable[[Any], bool]) -> list[float]:
    variables = {"object": POD}
    program = KUBERNETES.extend(variables=variables).compile(source)
    peer = cel.NewEnv(
        variables={"object": cel.Type.DYN},
        extensions=[ext_optional.ExtOptional(), ext_strings.ExtStrings()],
    )
    expression = peer.compile(source)
    if not (plain(POD) and program(variables) and expression.eval(data=variables).value() is True):
        raise SystemExit(f"the contenders disagree on {source}")
    return fastest(
        partial(plain, POD),
        partial(program, variables, Deadline(3600)),  # type: ignore[misc]  # `__call__` is a slot
        partial(expression.eval, data=variables),
        partial(expression.eval, peer.Activation(variables)),
    )


def main() -> int:
    times = {name: measure(*case) for name, case in CASES.items()}
    print_table(
        "CPU microseconds an evaluation",
        ("Expression", "Python", "Gatehouse", "cel-expr-python", "The same, on an object it has read"),
        [(name, *(f"{one:.2f}" for one in row)) for name, row in times.items()],
    )
    ratios = [ours / plain for plain, ours, *_ in times.values()]
    print(f"Ratio to Python: geometric mean {geometric_mean(ratios):.1f}, worst {max(ratios):.1f}.")
    return int(max(ratios) > TARGET)


if __name__ == "__main__":
    sys.exit(main())
