"""Two real workers share a replay, and one is killed in the middle of its part."""

import json
import os
import signal
import threading

from devtools.process import wait_until
from tests.admission.replay.policies import denies
from tests.admission.replay.recording import counts
from tests.support.loopback import serving
from tests.support.processes import children
from tests.support.reviews import captured

# In one transaction, so that no worker divides it into parts of the usual size.
START = """
from django.db import transaction
import tasks.replay
from portal.clusters.models import only_cluster
from portal.scheduling.runner import run_job
from portal.replay import jobs
from portal.store.publishing import unpublished
jobs.PART_CALLS = 3
with transaction.atomic():
    run_job(jobs.start_replay(only_cluster(), [change.after for change in unpublished()], live=True).job_id)
"""
END = """
import json
from portal.jobs.models import Job
from portal.replay.models import Replay
attempts = sorted(Job.objects.filter(name="replay-part").values_list("attempts", flat=True))
print(json.dumps([attempts, Replay.objects.get().result]))
"""


def test_the_part_is_run_again_and_each_request_counts_once(new_gatehouse):
    killed = threading.Event()

    def respond(call):
        killed.wait(60)
        call.reply(body=b'{"verdict": "refused"}')

    with serving(respond) as service:
        server = new_gatehouse("--slow-job-workers=2", env={"GATEHOUSE_ALLOW_HOST": service.place})
        for _ in range(12):
            assert server.review(captured())["allowed"]
        context = [{"name": "found", "apiCall": {"service": {"url": service.url}}}]
        server.run(
            "import", "-", input=json.dumps(denies("asks", "{{ found.verdict }}", "refused", context=context))
        )
        wait_until(lambda: len(server.decisions()) == 12, "the log")
        server.run("manage", "shell", "-v0", "-c", START)
        wait_until(lambda: len(service.calls) == 2, "both workers to be in a part")
        victim, _ = (pid for pid, name in children(server.process.pid).items() if "slow" in name)
        os.kill(victim, signal.SIGKILL)
        killed.set()
        wait_until(lambda: len(service.calls) == 5, "a call for each part, and one for the second attempt")
        wait_until(lambda: "Refresh" not in server.portal.get("/admin/replay/replay/1/change/").headers)
    attempts, result = json.loads(server.run("manage", "shell", "-v0", "-c", END).stdout)
    assert (attempts, counts(result)) == ([1, 1, 1, 2], {"total": 12, "newly_denied": 12})
