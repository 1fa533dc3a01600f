"""CPU time of `gatehouse apply`, and of the engine alone, beside `kyverno apply`."""

import resource
import subprocess
import tempfile
import time
import timeit
from collections.abc import Callable
from functools import partial
from itertools import cycle, islice
from pathlib import Path

from admission.cluster.no_cluster import NoCluster
from admission.documents.yaml import dump_value
from admission.engine.decide import admit
from admission.kube.manifest_review import manifest_review
from benchmarks.tables import Target, milli, print_table
from benchmarks.workload import Workload, enforcing
from devtools.environment import clean_environment
from devtools.gatehouse import COMMAND
from devtools.programs import run_offline

ROUNDS = 3
RESOURCES = 200
REPEATS = 10
"""Gatehouse reads the resources this many times over, or its start would drown their cost."""

Program = Callable[..., subprocess.CompletedProcess[str]]


def run(workload: Workload) -> list[Target]:
    kyverno = partial(run_offline, "kyverno")
    texts = [dump_value(manifest) for manifest in islice(cycle(workload.manifests), RESOURCES)]
    with tempfile.TemporaryDirectory() as folder:
        files = {count: Path(folder, f"{count}.yaml") for count in (1, RESOURCES, RESOURCES * REPEATS)}
        for count, file in files.items():
            file.write_text("---\n".join((texts * REPEATS)[:count]))
        timed = partial(_timed, workload.policies)
        if len(closing := {timed(program, files[RESOURCES])[1] for program in (_gatehouse, kyverno)}) > 1:
            raise SystemExit(f"Gatehouse and Kyverno disagree: {closing}")
        runs: list[tuple[Program, int]] = [
            (_gatehouse, 1),
            (_gatehouse, RESOURCES * REPEATS),
            (kyverno, 1),
            (kyverno, RESOURCES),
        ]
        rounds = [
            [*(timed(program, files[count])[0] for program, count in runs), _engine(workload)]
            for _ in range(ROUNDS)
        ]
    our_start, our_all, their_start, their_all, engine = map(min, zip(*rounds, strict=True))
    ours = (our_all - our_start) / (RESOURCES * REPEATS - 1)
    theirs = (their_all - their_start) / (RESOURCES - 1)
    print_table(
        "CPU on the command line",
        ("Program", "One resource", "Each further resource"),
        [
            ("`kyverno apply`", f"{their_start:.2f} s", milli(theirs)),
            ("`gatehouse apply`", f"{our_start:.2f} s", milli(ours)),
            ("The engine alone", "", milli(engine)),
        ],
    )
    return [
        Target(measure, f"{goal} times faster than `kyverno apply`", f"{ratio:.1f} times", ratio >= goal)
        for measure, goal, ratio in (
            ("`gatehouse apply`, for each further resource", 10, theirs / ours),
            ("The engine alone, for each resource", 100, theirs / engine),
        )
    ]


def _gatehouse(*arguments: str | Path) -> subprocess.CompletedProcess[str]:
    return subprocess.run([*COMMAND, *arguments], env=clean_environment(), capture_output=True, text=True)


def _timed(policies: Path, program: Program, resources: Path) -> tuple[float, str]:
    """CPU seconds, and the closing line."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    output = program("apply", policies, "-r", resources).stdout
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, output.strip().split("\n")[-1]


def _engine(workload: Workload) -> float:
    """CPU seconds for both phases of one resource."""
    release, cluster = enforcing(workload.documents), NoCluster()
    reviews = [manifest_review(manifest) for manifest in workload.manifests]

    def admit_all() -> None:
        for review in reviews:
            admit(release, review, cluster)

    return min(timeit.repeat(admit_all, timer=time.process_time, number=1)) / len(reviews)
