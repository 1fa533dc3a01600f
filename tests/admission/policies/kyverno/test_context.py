"""Context entries: what they ask the cluster, when, and what becomes of a failure."""

import pytest

from admission.base.errors import LookupFailed
from admission.cluster.queries import ApiCall, Get, HttpCall, ListObjects, Read, Roles
from admission.documents.yaml import load_value
from admission.images.queries import ImageData
from tests.admission.policies.kyverno.policies import deny, policy, statuses, workload
from tests.support.engine import Answers, release_of, validate

LIMITS = Get("v1", "configmaps", "shop", "limits")
PODS = ApiCall("/api/v1/namespaces/shop/pods")
REVIEW = ApiCall("/apis/authorization.k8s.io/v1/subjectaccessreviews", "POST", '{"spec":{"user":"web"}}')
SERVICE = HttpCall("https://stock.shop.svc/web", "POST", (("X-Ns", "shop"),), '{"n":1}')
JOBS = ListObjects("batch/v1", "jobs")
ANSWERS = {
    LIMITS: {"data": {"most": "2"}},
    PODS: {"items": [{}, {}]},
    REVIEW: {"status": {"allowed": 2}},
    SERVICE: {"status": 200, "body": {"left": 2}},
    JOBS: [{}, {}],
    ImageData("nginx:1.27"): {"configData": {"config": {"User": "2"}}},
}
JOBS_ENTRY = {
    "apiVersion": "kyverno.io/v2alpha1",
    "kind": "GlobalContextEntry",
    "metadata": {"name": "jobs"},
    "spec": load_value(
        "{kubernetesResource: {group: batch, version: v1, resource: jobs},"
        " projections: [{name: count, jmesPath: length(@)}]}"
    ),
}
NAME, NAMESPACE = "{{ request.object.metadata.name }}", "{{ request.namespace }}"
JOBS_READ = Read("batch/v1", "jobs", verb="list", cached=True)

LOOKUPS = {  # name: (entry, what reads 2 from it, the query, the reads and hosts declared)
    "configMap": (
        "configMap: {name: limits, namespace: shop}",
        "v.data.most",
        LIMITS,
        {Read("v1", "configmaps", namespace="shop", cached=True)},
    ),
    "list": (
        f"apiCall: {{urlPath: '/api/v1/namespaces/{NAMESPACE}/pods', jmesPath: length(items)}}",
        "v",
        PODS,
        {Read("v1", "pods", verb="list")},
    ),
    "post": (
        f"apiCall: {{urlPath: {REVIEW.path}, method: POST, data: [{{key: spec, value: {{user: '{NAME}'}}}}]}}",
        "v.status.allowed",
        REVIEW,
        {Read("authorization.k8s.io/v1", "subjectaccessreviews", verb="create")},
    ),
    "service": (
        f"apiCall: {{method: POST, data: [{{key: 'n', value: 1}}], service: {{url: 'https://stock.shop.svc/{NAME}',"
        f" headers: [{{key: X-Ns, value: '{NAMESPACE}'}}]}}}}",
        "v.left",
        SERVICE,
        {"stock.shop.svc"},
    ),
    "global": ("globalReference: {name: jobs, jmesPath: length(@)}", "v", JOBS, {JOBS_READ}),
    "projection": ("globalReference: {name: jobs.count}", "v", JOBS, {JOBS_READ}),
    "image": (
        "imageRegistry: {reference: '{{ request.object.spec.containers[0].image }}', jmesPath: configData.config}",
        "v.User",
        ImageData("nginx:1.27"),
        {"oci://*"},
    ),
}
each_lookup = pytest.mark.parametrize("entry, expression, query, needs", LOOKUPS.values(), ids=list(LOOKUPS))


def reading(entry, expression, extra="", **options):
    check = deny(f"{{{{ to_number({expression}) || `0` }}}}", value=2, failureAction="Enforce")
    return release_of(policy(f"context: [{{name: v, {entry}}}]\n{extra}\n{check}", **options), JOBS_ENTRY)


@each_lookup
def test_a_lookup_is_declared_and_made(entry, expression, query, needs):
    release, cluster = reading(entry, expression), Answers(ANSWERS)
    rule = release.steps[0].program.rules[0]
    assert (statuses(validate(release, workload(), cluster)), cluster.asked) == ({"r": "fail"}, [query])
    assert rule.reads | rule.hosts == needs


@each_lookup
def test_nothing_is_loaded_until_it_is_read(entry, expression, query, needs):
    release = reading(entry, expression, "preconditions: [{key: 1, operator: Equals, value: 2}]")
    assert (statuses(validate(release, workload(), cluster := Answers())), cluster.asked) == (
        {"r": "skip"},
        [],
    )


@each_lookup
def test_a_given_value_stands_in_for_the_lookup(entry, expression, query, needs):
    decision = validate(
        reading(entry, expression), workload(), cluster := Answers(), given=lambda *_: {expression: 2}
    )
    assert (statuses(decision), cluster.asked) == ({"r": "fail"}, [])


@each_lookup
def test_a_failed_lookup_is_an_error_that_the_failure_policy_judges(entry, expression, query, needs):
    for failure_policy, allowed in (("Fail", False), ("Ignore", True)):
        release = reading(entry, expression, webhookConfiguration={"failurePolicy": failure_policy})
        decision = validate(release, workload(), Answers({query: LookupFailed("timed out")}))
        assert (statuses(decision), decision.allowed) == ({"r": "error"}, allowed)


@pytest.mark.parametrize("answer", [None, LookupFailed("timed out")], ids=["not found", "no answer"])
@pytest.mark.parametrize(
    "loop",
    [
        "list: v.data.most, deny: {}",
        "list: '[`1`, `2`]', deny: {conditions: [{key: \"{{ element == `1` && v.data }}\", operator: Equals, value: x}]}",
    ],
    ids=["in the list", "in the first element"],
)
def test_a_loop_never_overlooks_a_lookup(loop, answer):
    rule = f"context: [{{name: v, {LOOKUPS['configMap'][0]}}}]\nvalidate: {{foreach: [{{{loop}}}]}}"
    assert statuses(validate(release_of(policy(rule)), workload(), Answers({LIMITS: answer}))) == {
        "r": "error"
    }


@pytest.mark.parametrize("answer", [None, LookupFailed("timed out")])
@pytest.mark.parametrize("default", ["{items: [a, b]}", "2"])
def test_a_default_stands_in_for_a_failed_call(answer, default):
    release = reading(
        f"apiCall: {{urlPath: {PODS.path}, jmesPath: 'items && length(items)', default: {default}}}", "v"
    )
    assert statuses(validate(release, workload(), Answers({PODS: answer}))) == {"r": "fail"}


@pytest.mark.parametrize(
    "check",
    ["message: '{{ v.data }}', deny: {}", "foreach: [{list: '`[1]`', deny: {}}, {list: v.data, deny: {}}]"],
    ids=["in the message", "in a later loop"],
)
def test_a_failed_lookup_does_not_undo_a_violation(check):
    release = release_of(policy(f"context: [{{name: v, {LOOKUPS['configMap'][0]}}}]\nvalidate: {{{check}}}"))
    assert statuses(validate(release, workload(), Answers({LIMITS: LookupFailed("timed out")}))) == {
        "r": "fail"
    }


def test_a_service_error_does_not_echo_the_body():
    cluster = Answers({SERVICE: {"status": 500, "body": "token abc"}})
    outcome = validate(reading(*LOOKUPS["service"][:2]), workload(), cluster).results[0].outcome
    assert outcome.message == "stock.shop.svc answered with the status 500"


@pytest.mark.parametrize(
    "entry",
    [
        "configMap: {name: limits, namespace: '{{ request.object.metadata.labels.to }}'}",
        "apiCall: {urlPath: '/api/v1/namespaces/{{ request.object.metadata.labels.to }}/secrets'}",
        "apiCall: {urlPath: /api/v1/namespaces/shop/../bank/secrets}",
        "apiCall: {urlPath: /api/v1/secrets}",
        "apiCall: {service: {url: 'http://api.{{ request.object.metadata.labels.to }}.svc/'}}",
        "globalReference: {name: jobs}",
    ],
)
def test_a_namespaced_policy_reads_only_its_namespace(entry):
    release = reading(entry, "v", kind="Policy", metadata={"namespace": "shop"})
    outcome = validate(release, workload(labels={"to": "bank"}), cluster := Answers()).results[0].outcome
    assert (outcome.message, cluster.asked) == (
        "a policy in the namespace 'shop' may not read outside it",
        [],
    )


def test_a_namespaced_policy_finds_its_own_config_map():
    release = reading(
        "configMap: {name: limits}", "v.data.most", kind="Policy", metadata={"namespace": "shop"}
    )
    assert statuses(validate(release, workload(), Answers(ANSWERS))) == {"r": "fail"}


def test_a_missing_global_entry_is_flagged_and_is_an_error():
    release = reading("globalReference: {name: job}", "v")
    assert [(w.cause, w.fix) for w in release.warnings] == [
        ("there is no GlobalContextEntry 'job'", "did you mean 'jobs'?")
    ]
    assert statuses(validate(release, workload())) == {"r": "error"}


def test_variables_about_the_user():
    who = "{{ serviceAccountNamespace }}/{{ serviceAccountName }} {{ request.clusterRoles[0] }}"
    release, user = release_of(policy(deny(who, value="ci/builder view"))), "system:serviceaccount:ci:builder"
    cluster = Answers({Roles(user, ()): {"roles": [], "clusterRoles": ["view"]}})
    assert statuses(validate(release, workload(), cluster, userInfo={"username": user})) == {"r": "fail"}
    assert release.steps[0].program.rules[0].needs_user


@pytest.mark.parametrize(
    "extractor, expression",
    [
        ("path: /spec/steps/*/uses", 'images.custom."/spec/steps/0/uses".tag'),
        ("path: /spec/steps/*, name: steps, key: id, value: uses", "images.steps.build.tag"),
        (
            "path: /spec/disk, name: disk, jmesPath: \"trim_prefix(@, 'docker://')\"",
            "images.disk.*.tag | [0]",
        ),
    ],
)
def test_image_extractors(extractor, expression):
    task = load_value(
        "{kind: Task, spec: {disk: 'docker://a/b:v2', steps: [{id: build, uses: 'go:v2'}, {id: x}]}}"
    )
    rule = f"match: {{resources: {{kinds: [Task]}}}}\nimageExtractors: {{Task: [{{{extractor}}}]}}\n"
    release = release_of(policy(rule + deny(f"{{{{ {expression} }}}}", value="v2")))
    assert statuses(validate(release, task)) == {"r": "fail"}
