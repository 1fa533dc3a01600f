"""Constraints on the objects that a workload will make."""

from admission.engine.reply import response
from admission.rule import Status
from admission.spool.recording import record_of
from admission.spool.redaction import Redactor
from tests.admission.policies.gatekeeper.rig import (
    PODS,
    assign,
    constraint,
    expansion,
    manifest,
    messages,
    mistake,
    send,
    template,
)
from tests.support.engine import chain, pod, release_of

NO_TTY = template("""
violation[{"msg": sprintf("%v/%v", [input.review.namespace, input.review.object.metadata.name])}] {
  input.review.operation != "UPDATE"
  input.review.object.spec.containers[_].tty
}""")
POD_TEMPLATE = {"spec": {"containers": [{"name": "app", "tty": True}]}}
DEPLOYMENT = manifest("apps/v1", "Deployment", spec={"template": POD_TEMPLATE})
IMPLIED = ["[Implied by pods] shop/web-pod"]


def test_a_deployment_is_refused_for_its_pod_on_update_too():
    release = release_of(NO_TTY, constraint(match=PODS), expansion())
    assert messages(send(release, DEPLOYMENT)) == IMPLIED
    assert messages(send(release, DEPLOYMENT, operation="UPDATE")) == IMPLIED
    assert send(release, DEPLOYMENT, operation="DELETE").allowed


def test_source():
    for source, allowed in (
        ("Original", [False, True]),
        ("Generated", [True, False]),
        ("All", [False, False]),
    ):
        release = release_of(NO_TTY, constraint(match=PODS | {"source": source}), expansion())
        assert [send(release, obj).allowed for obj in (pod(spec=POD_TEMPLATE["spec"]), DEPLOYMENT)] == allowed


def test_an_expansions_action_takes_the_place_of_the_constraints():
    release = release_of(NO_TTY, constraint(match=PODS), expansion(enforcementAction="warn"))
    assert response(send(release, DEPLOYMENT))["warnings"] == [f"[check/pods] {IMPLIED[0]}"]


def test_the_pod_is_mutated_first_unless_the_mutator_is_off():
    given = (NO_TTY, constraint(match=PODS), expansion(), assign("spec.containers[name: *].tty", False))
    assert send(release_of(*given), DEPLOYMENT).allowed
    assert not send(release_of(*given, chain({"policy": "set", "mode": "off"})), DEPLOYMENT).allowed


JOBS = expansion("jobs", ("batch", "CronJob"), ("batch/v1", "Job"), "spec.jobTemplate")
CRON_JOB = manifest("batch/v1", "CronJob", spec={"jobTemplate": {"spec": {"template": POD_TEMPLATE}}})


def test_expansions_follow_each_other_and_so_do_their_paths():
    release = release_of(NO_TTY, constraint(match=PODS), JOBS, expansion(parent=("batch", "Job")))
    assert messages(send(release, CRON_JOB)) == ["[Implied by pods] shop/web-job-pod"]
    container = ("object", "spec", "jobTemplate", "spec", "template", "spec", "containers", 0)
    paths = release.rules[-1][1].paths
    assert [paths.depends_on((*container, field)) for field in ("tty", "env")] == [True, False]


def test_a_masked_value_in_the_template_stays_out_of_the_record():
    rules = 'violation[{"msg": upper(input.review.object.spec.containers[_].env[_].value)}] { true }'
    release = release_of(template(rules), constraint(match=PODS), expansion())
    container = {"name": "app", "env": [{"name": "PASSWORD", "value": "hunter2"}]}
    decision = send(release, DEPLOYMENT | {"spec": {"template": {"spec": {"containers": [container]}}}})
    assert messages(decision) == ["[Implied by pods] HUNTER2"]
    assert "hunter2" not in str(record_of(decision, Redactor().redact(decision, release))).lower()


def test_a_missing_source_is_an_error():
    (result,) = send(
        release_of(NO_TTY, constraint(match=PODS), expansion(source="spec.pod")), DEPLOYMENT
    ).results
    assert (result.status, result.outcome.message) == (
        Status.ERROR,
        "the ExpansionTemplate pods finds no spec.pod",
    )


def test_a_circle_is_refused():
    assert "break the circle of jobs, back" in mistake(
        JOBS, expansion("back", ("batch", "Job"), ("batch/v1", "CronJob"))
    )


def test_a_parent_outside_namespaces_can_imply_an_object_in_one():
    fleet = manifest("example.com/v1", "Fleet", namespace="")
    fleet["spec"] = {"template": POD_TEMPLATE | {"metadata": {"namespace": "shop"}}}
    given = (
        NO_TTY,
        constraint(match=PODS | {"scope": "Namespaced"}),
        expansion(parent=("example.com", "Fleet")),
    )
    assert messages(send(release_of(*given), fleet)) == IMPLIED
