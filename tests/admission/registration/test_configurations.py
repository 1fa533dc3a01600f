"""From a release to its configurations, with no cluster."""

import pytest

from admission.cluster.discovery import Discovery
from admission.engine.release import Release
from admission.kube.kinds import ApiResource
from admission.kube.review import Phase
from admission.registration import hidden
from admission.registration.configurations import Registrant, policy_configuration
from admission.registration.options import BadOptions, Options
from admission.registration.resource_rules import from_rules
from admission.targets import EVERYTHING, Target
from portal.config import config
from tests.admission.registration.configurations import URL, made
from tests.support.engine import chain, release_of
from tests.support.steps import step

POD = Target(kind="Pod")


def summary(body):
    return {
        hook["failurePolicy"]: [
            f"{'+'.join(r['operations'])} {r['apiGroups'][0]}/{r['apiVersions'][0]} {' '.join(r['resources'])}"
            for r in hook["rules"]
        ]
        for hook in body["webhooks"]
    }


PODS = ["CREATE+UPDATE /* pods"]
RULES = {
    "nothing": ([], {}),
    "enforce": ([step()], {"Fail": PODS}),
    "audit": ([step(mode="audit")], {"Ignore": PODS}),
    "warn": ([step(mode="warn")], {"Ignore": PODS}),
    "ignore": ([step(failurePolicy="Ignore")], {"Ignore": PODS}),
    "off": ([step(mode="off")], {}),
    "the other phase": ([step(phase=Phase.MUTATE)], {}),
    "one hook for both steps": ([step(), step(mode="audit")], {"Fail": PODS}),
    "divided by operation": ([step(Target(kind="Pod", operations=frozenset({"CREATE"}))), step(mode="audit")], {"Fail": ["CREATE /* pods"], "Ignore": ["UPDATE /* pods"]}),
    "subresource": ([step(Target(kind="Pod", subresource="exec", operations=frozenset({"CONNECT"})))], {"Fail": ["CONNECT /* pods/exec"]}),
    "part of a name": ([step(Target("apps", kind="*Set"))], {"Fail": ["CREATE+UPDATE apps/* daemonsets replicasets statefulsets"]}),
    "a wildcard swallows": ([step(), step(Target())], {"Fail": ["CREATE+UPDATE */* *"]}),
    "ahead of its CRD": ([step(Target("cert-manager.io", kind="Certificate"))], {"Fail": ["CREATE+UPDATE cert-manager.io/* certificates"]}),
    "a name that nothing can have": ([step(Target(kind="no such/kind"))], {}),
    "reviews": ([step(Target(kind="TokenReview"))], {}),
    "a chain's rules": ([step(EVERYTHING, scope={"rules": [{"apiGroups": [""], "resources": ["pods"], "operations": ["DELETE"]}]})], {"Fail": ["DELETE /* pods"]}),
    "a chain's exclusions": ([step(POD, Target(kind="Secret"), scope={"excludeRules": [{"resources": ["secrets"]}]})], {"Fail": PODS}),
    "an open step's version": ([step(Target("autoscaling", "v2", "horizontalpodautoscalers")), step(Target("autoscaling", "v1", "horizontalpodautoscalers"), mode="audit")], {"Fail": [f"CREATE+UPDATE autoscaling/{v} horizontalpodautoscalers" for v in ("v1", "v2")]}),
}  # fmt: skip


@pytest.mark.parametrize("steps, expected", RULES.values(), ids=list(RULES))
def test_rules(steps, expected):
    assert summary(made(*steps)) == expected


def test_a_whole_hook_by_service():
    options = Options(service="gatehouse/hook:8443", timeout=5, excluded_namespaces=("infra",))
    release = release_of(chain({"plugin": "AddAutoscalerAnnotation"}))
    body = made(*release.steps, options=options, phase=Phase.MUTATE)
    excluded = ["gatehouse", "infra", "kube-node-lease", "kube-system"]
    assert (body["metadata"]["name"], body["metadata"]["labels"]["gatehouse.dev/installation"]) == (
        "gatehouse-abc",
        "abc",
    )
    assert body["webhooks"] == [
        {
            "name": "mutate-fail.gatehouse.dev",
            "admissionReviewVersions": ["v1"],
            "clientConfig": {"service": {"namespace": "gatehouse", "name": "hook", "port": 8443, "path": "/mutate"}, "caBundle": "Q0E="},
            "failurePolicy": "Fail",
            "matchPolicy": "Equivalent",
            "namespaceSelector": {"matchExpressions": [{"key": "kubernetes.io/metadata.name", "operator": "NotIn", "values": excluded}]},
            "objectSelector": {},
            "matchConditions": [],
            "rules": [{"apiGroups": [""], "apiVersions": ["*"], "operations": ["CREATE", "UPDATE"], "resources": ["pods"], "scope": "*"}],
            "sideEffects": "NoneOnDryRun",
            "timeoutSeconds": 5,
            "reinvocationPolicy": "IfNeeded",
        }
    ]  # fmt: skip


def test_recorded_kinds_fail_open():
    options = Options(url=URL.url, recorded_kinds=("Pod", "Deployment.apps"))
    expected = {"Fail": PODS, "Ignore": ["DELETE /* pods", "CREATE+DELETE+UPDATE apps/* deployments"]}
    assert summary(made(step(), options=options)) == expected


def test_rules_stay_while_their_group_is_unknown():
    geese = step(Target(kind="Goose"))
    before = made(geese, discovery=Discovery((ApiResource("farm.example", "v1", "Goose", "geese", True),)))
    during = made(geese, discovery=Discovery((), unknown_groups=frozenset({"farm.example"})), current=before)
    after = made(geese, discovery=Discovery(()), current=during)
    assert ["farm.example/* geese" in str(summary(body)) for body in (before, during, after)] == [
        True,
        True,
        False,
    ]


def test_too_many_namespaces_for_a_condition_widen_the_hook():
    [hook] = made(*(step(namespace=f"{number}-{'x' * 55}") for number in range(1100)))["webhooks"]
    assert (hook["matchConditions"], hook["rules"][0]["resources"]) == ([], ["pods"])


EXCLUSIONS = {  # name: (environment, namespaces besides the system's)
    "none": ({"DATABASE_URL": "postgres://u:p@db.example/x"}, []),
    "own": ({"GATEHOUSE_OWN_NAMESPACE": "gate"}, ["gate"]),
    "database and broker": ({"DATABASE_URL": "postgres://u:a@b@pg.data.svc:5432/x", "REDIS_URL": "redis://r-0.r.queue.svc.cluster.local"}, ["data", "queue"]),
    "short names in a cluster": ({"GATEHOUSE_WEBHOOK_SERVICE": "gate/hook", "DATABASE_URL": "postgres://pg.data/x", "REDIS_URL": "redis://redis"}, ["data", "gate"]),
    "further and fewer": ({"GATEHOUSE_EXCLUDE_NAMESPACE": "a, b", "GATEHOUSE_OWN_NAMESPACE": "c", "GATEHOUSE_INCLUDE_NAMESPACE": "c"}, ["a", "b"]),
}  # fmt: skip


@pytest.mark.parametrize("environment, expected", EXCLUSIONS.values(), ids=list(EXCLUSIONS))
def test_exclusions(environment, expected, monkeypatch):
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    options = config.registration
    assert options.exclusions == sorted([*expected, "kube-node-lease", "kube-system"])


@pytest.mark.parametrize(
    "fields, cause",
    [
        ({"url": "http://a.example"}, "must be https"),
        ({"url": "https://a.example?x"}, "must be https"),
        ({"url": "https://a.example:port"}, "must be https"),
        ({"url": "https://a.example", "service": "a/b"}, "not both"),
        ({"service": "hook"}, "NAMESPACE/NAME"),
        ({"excluded_namespaces": ("kube-*",)}, "no wildcard"),
        ({"exception_namespaces": ("waivers",)}, "need --cluster-policies or --shadow"),
        ({"shadow": True, "kyverno_config": "kyverno"}, "not NAMESPACE/NAME"),
        ({"timeout": 31}, "from 1 to 30"),
        ({"recorded_kinds": ("pods",)}, "as in Pod"),
    ],
)
def test_bad_options(fields, cause):
    with pytest.raises(BadOptions, match=cause):
        Options(**fields)


SYSTEM = "no request for the namespace kube-system is sent to Gatehouse; see --include-namespace and --exclude-namespace"
HIDDEN = {
    "for everything": (step(EVERYTHING), []),
    "a namespaced policy": (step(namespace="kube-system"), [f"step will never run: {SYSTEM}"]),
    "one of two namespaces": (step(Target(namespaces=("shop", "kube-s*"))), [f"step is partly hidden: {SYSTEM}"]),
    "a chain's selector": (step(scope={"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "kube-system"}}}), [f"step will never run: {SYSTEM}"]),
    "on only there": (step(mode="off", namespaceModes={"kube-system": "audit"}), [f"step will never run: {SYSTEM}"]),
    "off there": (step(namespaceModes={"kube-system": "off"}), []),
    "one of two kinds": (step(POD, Target(kind="TokenReview")), ["step is partly hidden: no request for TokenReview is sent to Gatehouse"]),
    "what the apiserver keeps": (step(Target(resource="validatingwebhookconfigurations")), ["step will never run: no request for ValidatingWebhookConfiguration is sent to Gatehouse"]),
}  # fmt: skip


@pytest.mark.parametrize("step, expected", HIDDEN.values(), ids=list(HIDDEN))
def test_hidden_steps(step, expected):
    assert list(map(str, hidden(Release(1, (step,)), URL))) == expected


@pytest.mark.parametrize("phase", Phase)
def test_the_policy_hooks_get_no_status_update_and_no_deletion(phase):
    registrant = Registrant("abc", Options(service="gate/hook", cluster_policies=True), b"CA")
    [hook] = policy_configuration(phase, registrant)["webhooks"]
    sent = {(cell.operation, cell.subresource) for cell in from_rules(hook["rules"])}
    assert sent == {("CREATE", ""), ("UPDATE", "")}
