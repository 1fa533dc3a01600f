"""A real worker is killed in the middle of an audit."""

import os
import signal
import threading

from devtools.process import wait_until
from tests.portal.findings.rig import policy
from tests.support.loopback import serving
from tests.support.processes import children
from tests.support.reviews import captured


def test_the_audit_is_run_again_and_recorded_once(new_gatehouse):
    killed = threading.Event()

    def respond(call):
        killed.wait(60)
        call.reply(body=b'{"verdict": "refused"}')

    with serving(respond) as service:
        gatehouse = new_gatehouse(f"--allow-host={service.place}")
        context = [{"name": "found", "apiCall": {"service": {"url": service.url}}}]
        deny = {
            "conditions": {"all": [{"key": "{{ found.verdict }}", "operator": "Equals", "value": "refused"}]}
        }
        gatehouse.publish(policy("asks", rule={"context": context}, deny=deny, message="{{ found.verdict }}"))
        assert gatehouse.review(captured())["allowed"]
        wait_until(lambda: service.calls, "a worker's call")
        workers = [pid for pid, name in children(gatehouse.process.pid).items() if "quick" in name]
        for pid in workers:
            os.kill(pid, signal.SIGKILL)
        killed.set()
        wait_until(lambda: len(service.calls) == 2, "the second call")
        (row,) = wait_until(lambda: gatehouse.decisions("--policy=asks", "--result=audited"), "the outcome")
    assert (len(workers), row["allowed"], "refused" in row["message"]) == (2, True, True)
