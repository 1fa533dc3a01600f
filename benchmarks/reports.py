"""Time and peak memory of a report on many decisions: `python -m benchmarks.reports --rows 1000000`.

Each is made as a worker makes it, into the database, in a process of its own. DATABASE_URL is not used.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from devtools.environment import clear_environment
from portal.base.startup import start
from portal.config import config

SPACING_MILLISECONDS = 500


def fill(rows: int) -> None:
    """Copies of an allowed and a denied decision, with their own ids, names and namespaces."""
    from django.db import transaction

    from admission.cluster.no_cluster import NoCluster
    from admission.engine.decide import decide
    from admission.kube.manifest_review import manifest_review
    from admission.kube.review import Phase
    from admission.spool.batch import Packer
    from admission.spool.writer import SpoolWriter
    from portal.clusters.models import only_cluster
    from portal.log import bulk, storing
    from portal.log.models import Decision, Mention
    from tests.support.engine import pod, release_of
    from tests.support.policies import label_policy

    release, spool, packer = (
        release_of(label_policy()),
        Path(os.environ["GATEHOUSE_DATA_DIR"], "s"),
        Packer(""),
    )
    writer = SpoolWriter(spool, config.log)
    for manifest in (pod(), pod(labels={"team": "a"})):
        writer.append(decide(release, manifest_review(manifest, Phase.VALIDATE), NoCluster()), release)
    writer.close()
    for path in (*spool.glob("*.allowed"), *spool.glob("*.denied")):
        packer.add(path)
    storing.store(packer.message(), cluster=only_cluster())
    denied, allowed = Decision.objects.order_by("allowed").values()
    hits = Mention.objects.get().hits
    first = int(time.time() * 1000) - rows * SPACING_MILLISECONDS
    for page in range(0, rows, 10_000):
        copies = [
            (allowed if n % 10 else denied)
            | {
                "id": f"{first + n * SPACING_MILLISECONDS:012x}{n:020x}",
                "name": f"web-{n}",
                "namespace": f"team-{n % 97}",
            }
            for n in range(page, min(rows, page + 10_000))
        ]
        with transaction.atomic():
            bulk.insert(Decision, list(allowed), [list(copy.values()) for copy in copies])
            bulk.insert(
                Mention,
                ("decision_id", "step", "hits"),
                [(c["id"], "require-team", hits) for c in copies if not c["allowed"]],
            )


def make(format_name: str) -> None:
    from portal.clusters.models import only_cluster
    from portal.processes.workers import load_tasks
    from portal.reports.models import Report
    from portal.reports.storing import start_report
    from portal.scheduling.runner import run_job

    load_tasks()
    report, started = (
        start_report(only_cluster(), Report(kind="decisions", format=format_name)),
        time.process_time(),
    )
    run_job(report.job_id or 0)
    report.refresh_from_db()
    # ru_maxrss would count the parent's memory at the fork.
    peak = int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) / 1024
    seconds, size = time.process_time() - started, (report.size or 0) / 1e6
    print(f"| {format_name} | {seconds:.1f} s | {peak:.0f} MB | {size:.1f} MB |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--make", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.make:
        start()
        return make(options.make)
    clear_environment()
    with tempfile.TemporaryDirectory() as folder:
        os.environ["GATEHOUSE_DATA_DIR"] = folder
        start(create=True)
        fill(options.rows)
        print("| Format | CPU | Peak memory | File |\n| --- | --- | --- | --- |", flush=True)
        for format_name in ("csv", "jsonl", "html", "policyreport", "xlsx"):
            subprocess.run([sys.executable, "-m", __spec__.name, "--make", format_name], check=True)
    return None


if __name__ == "__main__":
    main()
