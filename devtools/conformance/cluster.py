"""Clusters that are set up as Kyverno's tests expect, with Gatehouse in Kyverno's place."""

import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from queue import Empty, SimpleQueue

from devtools.conformance.suite import KYVERNO, SHARED, TESTS, Outcome
from devtools.controlplane import ControlPlane
from devtools.credentials import KIND_ADMIN
from devtools.environment import clean_environment
from devtools.gatehouse import Gatehouse
from devtools.process import STARTUP_SECONDS, wait_until

_FLAGS = ("--cluster-policies", "--exception-namespace=*", "--workers=1")


def run_tests(
    names: Sequence[str], clusters: int, report: Callable[[Outcome], None], *, oldest: bool = False
) -> list[Outcome]:
    """A test's policies act on its whole cluster, so each cluster runs one test at a time."""
    waiting: SimpleQueue[str] = SimpleQueue()
    for name in names:
        waiting.put(name)

    def work() -> list[Outcome]:
        outcomes = []
        with _guarded_cluster(oldest) as (plane, gatehouse):
            for name in _drain(waiting):
                outcomes.append(_run_test(plane, gatehouse, name))
                report(outcomes[-1])
        return outcomes

    with ThreadPoolExecutor(clusters) as pool:
        runs = [pool.submit(work) for _ in range(min(clusters, len(names)))]
        try:
            return [outcome for run in runs for outcome in run.result()]
        finally:
            list(_drain(waiting))  # after Ctrl-C, each cluster ends with the test that it is running


def _drain(waiting: SimpleQueue[str]) -> Iterator[str]:
    while True:
        try:
            yield waiting.get_nowait()
        except Empty:
            return


@contextmanager
def _guarded_cluster(oldest: bool) -> Iterator[tuple[ControlPlane, Gatehouse]]:
    with ControlPlane(controllers=True, oldest=oldest) as plane:
        plane.kubectl("create", "namespace", "kyverno", check=True)
        plane.kubectl("create", "--validate=false", "--filename", KYVERNO / "crds", check=True)
        # kubectl fails, and does not wait, if a CRD has no conditions yet.
        wait = partial(plane.kubectl, "wait", "--for=condition=Established", "crd", "--all")
        wait_until(lambda: wait().returncode == 0, "Kyverno's CRDs", timeout=STARTUP_SECONDS)
        with Gatehouse(*_FLAGS, cluster=plane) as gatehouse:
            yield plane, gatehouse


def _remove_leftovers(plane: ControlPlane) -> None:
    """A copy can outlive its policy, in a namespace that stays, and the next test may need its name."""
    for resource in ("secrets", "configmaps"):
        listed = plane.request("GET", f"/api/v1/{resource}?labelSelector=gatehouse.dev/generated")
        for one in (item["metadata"] for item in listed.body["items"]):
            plane.request("DELETE", f"/api/v1/namespaces/{one['namespace']}/{resource}/{one['name']}")


def _run_test(plane: ControlPlane, gatehouse: Gatehouse, name: str) -> Outcome:
    _remove_leftovers(plane)
    logged = len(gatehouse.process.output())
    kubeconfig = plane.folder / f"{KIND_ADMIN}.kubeconfig"
    result = subprocess.run(
        [sys.executable, SHARED / "tools" / "run-chainsaw", kubeconfig, TESTS / name],
        env=clean_environment(),
        capture_output=True,
        text=True,
    )
    log = gatehouse.process.output()[logged:] + result.stderr
    if not result.stdout:
        return Outcome(name, False, reason=f"the runner crashed: {result.stderr.strip()[-300:]}", log=log)
    verdict, seconds, _, reason = result.stdout.rstrip("\n").split("\t")
    return Outcome(name, verdict == "pass", float(seconds), reason, log)
