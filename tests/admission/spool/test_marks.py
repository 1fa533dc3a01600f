"""A Secret's value that a mutator has copied stays masked wherever the object or its template goes."""

import base64
import json

import pytest

from admission.cluster.queries import ApiCall
from admission.engine.decide import decide
from admission.engine.marks import MARK, marks_of, without_marks
from admission.kube.manifest_review import manifest_review
from admission.kube.patch import apply_patch
from admission.kube.review import Phase
from admission.spool.marking import mark_copies
from admission.spool.masking import Masks, masked
from admission.spool.redaction import Redactor
from admission.spool.settings import MaskSettings, SecretPath
from admission.values import dig, with_value
from devtools.process import wait_until
from tests.portal.generation.policies import classic, rule
from tests.support.engine import Answers, pod, release_of

MARKER = "m4rk3rv4lu3"
URL = "/api/v1/namespaces/default/secrets/db"
SECRET = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "db"}, "data": {"a": base64.b64encode(MARKER.encode()).decode()}}  # fmt: skip
READ = [{"name": "value", "apiCall": {"urlPath": URL, "jmesPath": "base64_decode(data.a)"}}]
MAP_URL = "/api/v1/namespaces/default/configmaps/db"
MAP = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "db"}, "data": {"a": MARKER, "b": f"x={MARKER}2"}}  # fmt: skip
READ_MAP = [{"name": "map", "apiCall": {"urlPath": MAP_URL, "jmesPath": "data"}}]
PASSWORD = "request.object.spec.containers[0].env[0].value"
INTO_POD = {
    "metadata": {"labels": {"copy": "{{ value }}"}},
    "spec": {"containers": [{"name": "app", "env": [{"name": "GREETING", "value": "{{ value }}"}]}]},
}
IN_TEMPLATE = {"spec": {"template": INTO_POD}}
INTO_LABELS = {"metadata": INTO_POD["metadata"]}
SERVICE = {
    "apiVersion": "v1",
    "kind": "Service",
    "metadata": {"name": "web", "namespace": "default", "labels": {"team": "plain-team"}},
    "spec": {"selector": {"app": "web"}, "ports": [{"port": 80}]},
}


def mutator(name, kind, patch, **fields):
    return rule(name, kind, mutate={"patchStrategicMerge": patch}, **fields)


def policy(*rules):
    made = classic(*rules, background=False)
    return with_value(
        made, ("metadata", "annotations"), {"pod-policies.kyverno.io/autogen-controllers": "none"}
    )


def workload(kind="Deployment", name="web", **metadata):
    container = {"name": "app", "image": "nginx:1.27", "env": [{"name": "COLOUR", "value": "plain-blue"}]}
    template = {"metadata": {"labels": {"app": name}}, "spec": {"containers": [container]}}
    spec = {"selector": {"matchLabels": {"app": name}}, "template": template}
    if kind == "Job":
        spec = {"template": with_value(template, ("spec", "restartPolicy"), "Never")}
    group = "batch" if kind == "Job" else "apps"
    metadata = {"name": name, "namespace": "default", **metadata}
    return {"apiVersion": f"{group}/v1", "kind": kind, "metadata": metadata, "spec": spec}


def decided(obj, *rules, old=None):
    review = manifest_review(obj, Phase.MUTATE, operation="UPDATE" if old else "CREATE", old=old)
    decision = decide(
        release_of(policy(*rules)), review, Answers({ApiCall(URL): SECRET, ApiCall(MAP_URL): MAP})
    )
    assert decision.allowed
    return decision


def stored(obj, *rules, old=None, masks=None):
    mark_copies(decision := decided(obj, *rules, old=old), masks or Masks(), release_of(policy(*rules)))
    return apply_patch(decision.review.object, decision.patch)


def logged(obj):
    return json.dumps(masked(obj, Masks().paths_in(obj)))


def copier(kind="Deployment", patch=IN_TEMPLATE):
    return mutator("copy", kind, patch, context=READ)


def test_a_mark_follows_its_item_when_the_list_shifts():
    template = stored(workload(), copier())["spec"]["template"]
    shifted = with_value(
        template, ("spec", "containers"), [{"name": "proxy"}, *template["spec"]["containers"]]
    )
    assert (MARKER in json.dumps(shifted), MARKER in logged(shifted)) == (True, False)
    assert "plain-blue" in logged(shifted)


def test_a_key_that_is_the_value_is_masked_and_in_no_mark():
    marked = stored(pod(labels={"app": "a"}), copier("Pod", {"metadata": {"labels": {"{{ value }}": "a"}}}))
    assert (MARKER in marked["metadata"]["labels"], MARKER in logged(marked)) == (True, False)


def test_what_a_later_rule_copies_on_is_marked_and_a_plain_patch_is_not():
    again = mutator("again", "Pod", {"metadata": {"annotations": {"again": "{{ request.object.metadata.labels.copy }}"}}})  # fmt: skip
    plain = mutator("plain", "Pod", {"metadata": {"labels": {"team": "plain-team"}}})
    for marked in (
        stored(pod(), copier("Pod", INTO_POD), again, plain),
        stored(stored(pod(), copier("Pod", INTO_POD)), again, plain),
    ):
        assert marked["metadata"]["annotations"]["again"] == MARKER
        assert (MARKER in logged(marked), "plain-team" in logged(marked)) == (False, True)
    assert not marks_of(stored(pod(), plain))


def test_a_services_labels_take_a_mark_to_its_endpoints():
    marked = stored(SERVICE, copier("Service", INTO_LABELS))
    endpoints = {"kind": "Endpoints", "metadata": {"name": "web", "labels": marked["metadata"]["labels"]}}
    assert (MARKER in json.dumps(endpoints), MARKER in logged(endpoints)) == (True, False)
    assert (MARKER in logged(marked), "plain-team" in logged(marked)) == (False, True)
    seen = without_marks(manifest_review(marked, Phase.VALIDATE)).object
    assert seen["metadata"]["labels"] == {"team": "plain-team", "copy": MARKER}
    elsewhere = stored(SERVICE, copier("Service", {"metadata": {"annotations": {"copy": "{{ value }}"}}}))
    assert elsewhere["metadata"]["labels"] == SERVICE["metadata"]["labels"]


def test_every_template_of_a_cron_job_is_marked():
    cron = workload("Job") | {"kind": "CronJob", "spec": {"jobTemplate": {"spec": workload("Job")["spec"]}}}
    marked = stored(cron, copier("CronJob", {"spec": {"jobTemplate": IN_TEMPLATE}}))
    job = marked["spec"]["jobTemplate"]
    assert MARKER in json.dumps(job)
    assert MARKER not in logged(marked) + logged(job) + logged(job["spec"]["template"])


def test_the_engine_itself_sets_no_mark():
    decision = decided(workload(), copier())
    assert (MARKER in str(decision.patch), MARK in json.dumps([decision.object, decision.patch])) == (
        True,
        False,
    )


@pytest.mark.parametrize("kind", ["Deployment", "Job"])
@pytest.mark.parametrize("has_marks", [True, False], ids=["marked", "older than marks"])
def test_sending_the_same_manifest_again_leaves_the_template_as_it_is(kind, has_marks):
    old = stored(workload(kind), copier(kind)) if has_marks else decided(workload(kind), copier(kind)).object
    new = stored(workload(kind), copier(kind), old=old)
    assert (new["spec"], MARKER in logged(new)) == (old["spec"], False)


def test_an_update_marks_a_copy_that_is_older_than_marks():
    old = decided(workload(), copier()).object
    labelled = stored(with_value(old, ("metadata", "labels"), {"a": "b"}), copier(), old=old)
    assert (labelled["spec"], MARKER in logged(labelled)) == (old["spec"], False)
    restarted = with_value(labelled, ("spec", "template", "metadata", "annotations"), {"restartedAt": "now"})
    for before in (old, labelled):
        template = stored(restarted, copier(), old=before)["spec"]["template"]
        assert (MARKER in json.dumps(template), MARKER in logged(template)) == (True, False)
        assert "nginx:1.27" in logged(template)


@pytest.mark.parametrize("owner, kept", [("ReplicaSet", False), ("Job", True)])
def test_a_pod_of_a_template_that_is_older_than_marks(owner, kept):
    def recorded(template):
        owned = pod(ownerReferences=[{"kind": owner, "name": "web"}])
        owned |= {"spec": template["spec"], "metadata": owned["metadata"] | template["metadata"]}
        request, _ = Redactor().masked_request(manifest_review(owned), release_of(policy(copier())))
        return json.dumps(request)

    unmarked, marked = decided(workload(), copier()).object, stored(workload(), copier())
    assert (MARKER in recorded(unmarked["spec"]["template"])) == kept
    shown = recorded(marked["spec"]["template"])
    assert (MARKER in shown, "plain-blue" in shown) == (False, True)


def test_a_replica_set_keeps_the_template_of_its_deployment():
    owned = workload("ReplicaSet", ownerReferences=[{"kind": "Deployment", "name": "web"}])
    assert not marks_of(stored(owned, copier("ReplicaSet"))["spec"]["template"])
    owned["spec"] = stored(workload(), copier())["spec"]
    tidy = mutator("tidy", "ReplicaSet", {"spec": {"template": {"metadata": {"annotations": None}}}})
    assert not marks_of(decided(owned, tidy).object["spec"]["template"])
    assert stored(owned, tidy)["spec"] == owned["spec"]


def with_password():
    env = [{"name": "DB_PASSWORD", "value": MARKER}]
    return with_value(pod(), ("spec", "containers", 0, "env"), env)


@pytest.mark.parametrize(
    "text",
    [
        "{{ map.a }}",
        "{{ split(map.b, '=')[1] }}",
        f"{{{{ {PASSWORD} }}}}",
        f"root/{{{{ to_upper({PASSWORD}) }}}}@db",
        f"{{{{ base64_encode({PASSWORD}) }}}}",
        "{{ sha256(map.a) }}",
        f"{{{{ reverse({PASSWORD}) }}}}",
        f"{{{{ replace_all({PASSWORD}, 'r', '-') }}}}",
    ],
)
def test_a_copy_of_another_masked_value_is_marked_and_the_rest_of_the_patch_is_not(text):
    patch = {"metadata": {"annotations": {"copy": text, "team": "plain-team"}}}
    marked = stored(with_password(), mutator("copy", "Pod", patch, context=READ_MAP))
    shown = json.loads(logged(marked))["metadata"]["annotations"]
    assert (shown["copy"], shown["team"]) == ("[redacted]", "plain-team")


def test_a_rule_that_copies_no_masked_value_to_a_plain_place_sets_no_mark():
    env = [{"name": "API_KEY", "value": "{{ map.a }}"}, {"name": "COLOUR", "value": "plain-blue"}]
    name = with_password()["spec"]["containers"][0]["name"]
    adding = mutator("add", "Pod", {"spec": {"containers": [{"name": name, "env": env}]}}, context=READ_MAP)
    marked = stored(with_password(), adding)
    assert (marks_of(marked), MARKER in logged(marked), "plain-blue" in logged(marked)) == ({}, False, True)


def test_a_value_that_the_administrator_shows_gets_no_mark():
    copy = mutator("copy", "Pod", {"metadata": {"labels": {"copy": "{{ map.a }}"}}}, context=READ_MAP)
    masks = Masks(MaskSettings(shown=(SecretPath("configmap", ("data",)),)))
    assert (len(marks_of(stored(pod(), copy))), marks_of(stored(pod(), copy, masks=masks))) == (1, {})


def test_a_list_of_allowed_annotations_refuses_only_marks_that_were_written_by_hand():
    annotations = "[request.object.metadata.annotations, request.object.spec.template.metadata.annotations]"
    any_key = {"key": f"{{{{ length({annotations}[?@]) }}}}", "operator": "GreaterThan", "value": 0}
    refuse = {"failureAction": "Enforce", "deny": {"conditions": {"all": [any_key]}}}
    release = release_of(policy(rule("none", "Deployment", validate=refuse)))
    marked, by_hand = stored(workload(), copier()), workload(annotations={f"{MARK}mine": "/spec"})
    first, second = (
        decide(release, manifest_review(one, Phase.VALIDATE), Answers({})) for one in (marked, by_hand)
    )
    assert (first.allowed, second.allowed) == (True, False)
    assert marks_of(first.review.object)


def test_an_invalid_object_is_left_to_the_apiserver():
    broken = pod(annotations="text")
    assert stored(broken, copier("Pod", INTO_POD))["metadata"]["annotations"] == "text"


def test_controllers_copy_the_value_on_and_the_mutator_leaves(new_control_plane, new_gatehouse):
    cluster = new_control_plane(controllers=True)
    server = new_gatehouse(cluster=cluster)

    def send(verb, obj):
        done = cluster.kubectl(verb, "-f", "-", input=json.dumps(obj))
        assert done.returncode == 0, done.stderr

    def items(path):
        return cluster.request("GET", path).body["items"]

    def pods(count):
        return wait_until(lambda: len(found := items("/api/v1/pods")) == count and found, f"{count} pods")

    kinds = ("Pod", "ReplicaSet", "Deployment", "Job", "StatefulSet", "ControllerRevision")
    kinds += ("Endpoints", "EndpointSlice")
    quote = {"failureAction": "Audit", "message": "{{ to_string(request.object) }}", "deny": {}}
    watching = classic(*(rule(kind.lower(), kind, validate=quote) for kind in kinds), name="watch")
    watching["metadata"]["annotations"] = {"pod-policies.kyverno.io/autogen-controllers": "none"}
    makers = ("Deployment", "Job", "StatefulSet")
    send("create", SECRET)
    copiers = [*(copier(kind) | {"name": kind.lower()} for kind in makers), copier("Service", INTO_LABELS)]
    server.publish(watching, policy(*copiers))
    send("apply", SERVICE)
    for kind in makers:
        send("apply", workload(kind, kind.lower()))
    assert all(MARKER in json.dumps(one["spec"]) for one in pods(3))
    send("apply", workload("Job", "job", labels={"sent": "again"}))
    send("replace", workload("Deployment", "deployment"))

    server.roll_back(0)
    server.publish(watching)
    assert cluster.kubectl("scale", "deployment", "deployment", "--replicas=2").returncode == 0
    assert cluster.kubectl("label", "deployment", "deployment", "last=yes").returncode == 0
    pods(4)
    assert len(items("/apis/apps/v1/replicasets")) == 1

    def finished():
        rows = server.decisions("--full")
        labelled = any(dig(row, "request", "object", "metadata", "labels", "last") for row in rows)
        return labelled and sum(row["kind"] == "Pod" for row in rows) >= 4 and rows

    rows = wait_until(finished, "the last decisions")
    assert {row["kind"] for row in rows} >= set(kinds)
    assert [(row["kind"], row["operation"]) for row in rows if MARKER in json.dumps(row)] == []
    assert all("plain-blue" in json.dumps(row) for row in rows if row["kind"] == "Pod")
    assert (
        MARKER not in json.dumps(items("/api/v1/events")) + server.portal.get("/admin/findings/finding/").text
    )
