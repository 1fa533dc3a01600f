"""CPU time of `gatehouse apply` beside `kyverno apply`, on the Pod Security policies and pods in YAML.

Run `python -m benchmarks.apply`. The exit status is 1 if a further pod is not 10 times cheaper here.
"""

import json
import resource
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from admission.documents.yaml import dump_value
from devtools.environment import clean_environment
from devtools.programs import run_offline

BENCH = Path(__file__).resolve().parents[2] / "shared" / "bench"
TARGET = 10
ROUNDS = 5
PODS = 200
REPEATS = 10
"""Gatehouse reads the pods this many times over, or its start would drown their cost."""

Program = Callable[..., subprocess.CompletedProcess[str]]


def gatehouse(*arguments: str | Path) -> subprocess.CompletedProcess[str]:
    command = [sys.executable, "-m", "portal", *arguments]
    return subprocess.run(command, env=clean_environment(), capture_output=True, text=True)


def timed(program: Program, pods: Path) -> tuple[float, str]:
    """CPU seconds, and the closing line."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    output = program("apply", BENCH / "policies", "-r", pods).stdout
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, output.strip().split("\n")[-1]


def main() -> int:
    kyverno = partial(run_offline, "kyverno")
    lines = subprocess.check_output([sys.executable, BENCH / "make-pods", str(PODS)], text=True).splitlines()
    pods = [dump_value(json.loads(line)) for line in lines]
    with tempfile.TemporaryDirectory() as folder:
        files = {count: Path(folder, f"{count}.yaml") for count in (1, PODS, PODS * REPEATS)}
        for count, file in files.items():
            file.write_text("---\n".join((pods * REPEATS)[:count]))
        if len(closing := {timed(program, files[PODS])[1] for program in (gatehouse, kyverno)}) > 1:
            raise SystemExit(f"the contenders disagree: {closing}")
        runs: list[tuple[Program, int]] = [
            (gatehouse, 1),
            (gatehouse, PODS * REPEATS),
            (kyverno, 1),
            (kyverno, PODS),
        ]
        rounds = [[timed(program, files[count])[0] for program, count in runs] for _ in range(ROUNDS)]
    our_start, our_all, their_start, their_all = map(min, zip(*rounds, strict=True))
    ours, theirs = (our_all - our_start) / (PODS * REPEATS - 1), (their_all - their_start) / (PODS - 1)
    print(f"{'CPU time':12}{'one pod':>10}{'each further pod':>18}")
    print(f"{'Gatehouse':12}{our_start:8.2f} s{ours * 1000:15.2f} ms")
    print(f"{'Kyverno':12}{their_start:8.2f} s{theirs * 1000:15.2f} ms")
    print(f"\nA further pod is {theirs / ours:.1f} times cheaper. Both say {closing.pop()}.")
    return int(theirs / ours < TARGET)


if __name__ == "__main__":
    sys.exit(main())
