from datetime import UTC, datetime

import pytest
import yaml
from click.testing import CliRunner

from admission.base.errors import Invalid, LookupFailed
from admission.cluster.no_cluster import NoCluster
from admission.cluster.queries import ApiCall, Get, HttpCall
from admission.documents.document import Document
from admission.engine.decide import admit, decide
from admission.kube.manifest_review import manifest_review
from admission.kube.review import Phase
from admission.policies.kyverno_cleanup.schedule import next_time
from admission.policies.kyverno_cleanup.ttl_label import LABEL, expires_at
from admission.releases.linking import compile_release
from admission.releases.rbac import rights_for
from portal.cli.commands.apply import command as apply
from tests.support.cleanup import cleanup_policy, deleting_policy, equals

OLD = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "old", "namespace": "shop"}}
SHOP = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "shop", "labels": {"keep": "yes"}}}
KEEP = "/api/v1/namespaces/shop/configmaps/keep"


class Troubled(NoCluster):
    def answer(self, query, deadline):
        if isinstance(query, HttpCall):
            return {"status": 500, "headers": {}, "body": {}}
        if isinstance(query, ApiCall) and query.path.endswith("absent"):
            return None
        if isinstance(query, ApiCall | Get):
            raise LookupFailed("the apiserver answered 503")
        return super().answer(query, deadline)


def release_of(*bodies):
    return compile_release(map(Document, bodies))


def verdict(*bodies, obj=OLD):
    results = decide(release_of(*bodies).deleting, manifest_review(obj, Phase.VALIDATE), Troubled()).results
    return str(results[0].status) if results else "unmatched"


def excluding(**resources):
    return {"any": [{"resources": resources}]}


def with_default(path, **more):
    context = [{"name": "keep", "apiCall": {"urlPath": path, "default": "no"}}]
    return cleanup_policy(context=context, conditions=equals("{{ keep }}", "no"), **more)


UPDATES = {"apiGroups": [""], "apiVersions": ["v1"], "resources": ["configmaps"], "operations": ["UPDATE"]}
VERDICTS = {
    "no conditions": (cleanup_policy(), "pass"),
    "target": (cleanup_policy(conditions=equals("{{ target.metadata.name }}", "old")), "pass"),
    "false condition": (cleanup_policy(conditions=equals("{{ target.metadata.name }}", "new")), "skip"),
    "missing field": (cleanup_policy(conditions=equals("{{ target.spec.size }}", 1)), "error"),
    "another namespace's": (cleanup_policy(namespace="bank"), "unmatched"),
    "operations do not narrow": (cleanup_policy(resources={"operations": ["DELETE"]}), "pass"),
    "excluded, whatever the operation": (
        cleanup_policy(exclude=excluding(names=["old"], operations=["UPDATE"])),
        "unmatched",
    ),
    "default for what is absent": (with_default(f"{KEEP}-absent"), "pass"),
    "no default for a failure": (with_default(KEEP), "error"),
    "no default for a read elsewhere": (with_default("/api/v1/nodes/absent", namespace="shop"), "error"),
    "failed selector": (
        cleanup_policy(exclude=excluding(namespaceSelector={"matchLabels": {"a": "b"}})),
        "error",
    ),
    "cel": (
        deleting_policy(
            "variables.n == 'old'", variables=[{"name": "n", "expression": "object.metadata.name"}]
        ),
        "pass",
    ),
    "cel false": (deleting_policy("true", "false"), "skip"),
    "cel elsewhere": (deleting_policy(namespace="bank"), "unmatched"),
    "cel operations": (deleting_policy(constraints={"resourceRules": [UPDATES]}), "pass"),
    "cel excluded": (deleting_policy(constraints={"excludeResourceRules": [UPDATES]}), "unmatched"),
    "cel failed lookup": (
        deleting_policy("resource.Get('v1', 'secrets', 'shop', 'a') == null || true"),
        "error",
    ),
    "cel error page": (deleting_policy("!has(http.Get('https://keep.example').keep)"), "error"),
}


@pytest.mark.parametrize("policy, expected", VERDICTS.values(), ids=list(VERDICTS))
def test_verdict(policy, expected):
    assert verdict(policy) == expected


def test_a_namespace_selector_in_exclude_spares_namespaces():
    exclude = excluding(namespaceSelector={"matchLabels": {"keep": "yes"}})
    assert verdict(cleanup_policy(kinds=["Namespace"]), obj=SHOP) == "pass"
    assert verdict(cleanup_policy(kinds=["Namespace"], exclude=exclude), obj=SHOP) == "unmatched"


def test_a_built_in_kind_is_not_its_custom_namesake():
    knative = OLD | {"apiVersion": "serving.knative.dev/v1", "kind": "Service"}
    assert verdict(cleanup_policy(kinds=["Service"]), obj=knative) == "unmatched"
    assert verdict(cleanup_policy(kinds=["serving.knative.dev/v1/Service"]), obj=knative) == "pass"


@pytest.mark.parametrize("more", [{}, {"allowedValues": ["a"]}])
def test_an_exception_keeps_the_object(more):
    spec = {"policyRefs": [{"name": "tidy", "kind": "DeletingPolicy"}], **more}
    exception = deleting_policy(namespace="shop") | {"kind": "PolicyException", "spec": spec}
    assert verdict(deleting_policy(), exception) == "skip"


def test_no_request_meets_them():
    release = release_of(cleanup_policy(), deleting_policy())
    assert release.active_rules() == []
    assert [one.results for one in admit(release, manifest_review(OLD), NoCluster(), explain=True)] == [
        [],
        [],
    ]


REFUSED = {
    "subjects, roles and clusterRoles": cleanup_policy(exclude={"any": [{"clusterRoles": ["admin"]}]}),
    "there is no field 'resources'": cleanup_policy(exclude={"resources": {"names": ["old"]}}),
    "matches no kind": cleanup_policy(kinds=[]),
    "subresource exec": cleanup_policy(kinds=["Pod/exec"]),
    "a Node is in no namespace": cleanup_policy(namespace="shop", kinds=["Node"]),
    "no variable 'traget'": cleanup_policy(conditions=equals("{{ traget.metadata.labels.keep || '' }}", "")),
    "'resources' is missing": deleting_policy(constraints={"resourceRules": [UPDATES | {"resources": None}]}),
    "is not a cron line": deleting_policy(schedule="* * * * * *"),
    "bad hour": deleting_policy(schedule="0 24 * * *"),
    "time zone": deleting_policy(schedule="CRON_TZ=Asia/Tokyo 0 3 * * *"),
}


@pytest.mark.parametrize("words", REFUSED)
def test_refused(words):
    with pytest.raises(Invalid, match=words):
        release_of(REFUSED[words])


def test_rights_are_as_narrow_as_the_policy():
    release = release_of(
        cleanup_policy(kinds=["Job"], resources={"namespaces": ["ci"]}), deleting_policy(namespace="shop")
    )
    verbs = {"get", "list", "delete"}
    assert rights_for(release).verbs == {
        ("ci", "batch", "jobs", ""): verbs,
        ("shop", "", "configmaps", ""): verbs,
    }


@pytest.mark.parametrize("line, day, hour", [("0 3 * * *", 2, 3), ("@daily", 2, 0), ("0 0 ? * MON", 7, 0)])
def test_schedule(line, day, hour):
    assert next_time(line, datetime(2030, 1, 1, 3, tzinfo=UTC)) == datetime(2030, 1, day, hour, tzinfo=UTC)


LABELS = {
    "90s": "2030-01-01T00:01:30Z",
    "1.5h": "2030-01-01T01:30:00Z",
    "1w2d": "2030-01-10T00:00:00Z",
    "2days": "2030-01-03T00:00:00Z",
    "2031-02-03": "2031-02-03T00:00:00Z",
    "2031-02-03T040506Z": "2031-02-03T04:05:06Z",
    **dict.fromkeys(("", "10", "never", "1y", "1.5d", "2031-02-30", "2031-2-3")),
}


@pytest.mark.parametrize("text", LABELS)
def test_ttl_label(text):
    obj = {"metadata": {"creationTimestamp": "2030-01-01T00:00:00Z", "labels": {LABEL: text}}}
    assert expires_at(obj) == (LABELS[text] and datetime.fromisoformat(LABELS[text]))


def test_apply_lists_what_would_be_deleted(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "p.yaml").write_text(yaml.dump(deleting_policy("object.metadata.name == 'old'")))
    (tmp_path / "r.yaml").write_text(yaml.dump_all([OLD, OLD | {"metadata": {"name": "new"}}]))
    result = CliRunner().invoke(apply, ["p.yaml", "-r", "r.yaml"])
    assert (result.exit_code, result.stdout.split("\n\n")) == (
        0,
        [
            "r.yaml:1: delete: ConfigMap shop/old: [tidy] would be deleted, on the schedule 0 3 * * *",
            "pass: 1, fail: 0, warn: 0, error: 0, skip: 1\n",
        ],
    )
