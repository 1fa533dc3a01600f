"""A CronJob's exception covers `kubectl create job --from`, and nothing that only claims to be that."""

import json

import pytest

from admission.base.errors import LookupFailed
from admission.cluster.queries import Get
from admission.kube.review import Origin
from admission.values import with_value
from tests.admission.policies.kyverno.policies import policy
from tests.support.engine import Answers, pod, release_of, validate

SPACE = "manual-jobs"
CRON_JOB, JOB = Get("batch/v1", "cronjobs", SPACE, "report"), Get("batch/v1", "jobs", SPACE, "now")
JOB_CONTROLLER = "system:serviceaccount:kube-system:job-controller"
EXCEPTION = """
apiVersion: gatehouse.dev/v1
kind: Exception
metadata: {name: report}
spec:
  reason: r
  owner: o
  ends: 2999-01-01
  lifts: [{step: p}]
  objects: {workload: {apiGroup: batch, kind: CronJob, name: report}}
"""


@pytest.fixture(scope="module")
def stored(control_plane):
    control_plane.request("POST", "/api/v1/namespaces", {"metadata": {"name": SPACE}})
    commands = {
        CRON_JOB: ("cronjob", "report", "--image=report:1", "--schedule=0 0 * * *"),
        JOB: ("job", "now", "--from=cronjob/report"),
    }
    return {
        query: json.loads(control_plane.kubectl("create", *command, "-n", SPACE, "-ojson").stdout)
        for query, command in commands.items()
    }


def status(obj, answers, username="dev"):
    release = release_of(policy("validate: {deny: {}}", validationFailureAction="Enforce"), EXCEPTION)
    request = {"origin": Origin.APISERVER, "userInfo": {"username": username}}
    (result,) = validate(release, obj, Answers(answers), **request).results
    return result.status


def pod_of(job):
    owner = {"apiVersion": "batch/v1", "kind": "Job", "name": "now", "controller": True}
    return pod("now-x", SPACE, ownerReferences=[owner | {"uid": job["metadata"]["uid"]}])


CHANGES = {  # name: (path, value, the result)
    "as kubectl makes it": (("metadata", "name"), "now", "skip"),
    "another image": (("spec", "template", "spec", "containers", 0, "image"), "miner", "fail"),
    "a further field": (("spec", "template", "spec", "hostPID"), True, "fail"),
    "another label on its pods": (("spec", "template", "metadata", "labels", "role"), "admin", "fail"),
    "more pods": (("spec", "parallelism"), 50, "fail"),
    "an earlier CronJob of that name": (("metadata", "ownerReferences", 0, "uid"), "other", "fail"),
}


@pytest.mark.parametrize("path, value, result", CHANGES.values(), ids=list(CHANGES))
def test_a_job_and_its_pods(stored, path, value, result):
    job = with_value(stored[JOB], path, value)
    answers = stored | {JOB: job}
    assert (status(job, answers), status(pod_of(job), answers, JOB_CONTROLLER)) == (result, result)


def test_a_pod_cannot_claim_the_job(stored):
    assert status(pod_of(stored[JOB]), stored) == "fail"


def test_the_rule_applies_if_the_cron_job_cannot_be_read(stored):
    assert status(stored[JOB], {CRON_JOB: LookupFailed("forbidden")}) == "fail"
