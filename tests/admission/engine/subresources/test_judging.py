"""What the engine makes of a write through a subresource."""

import pytest

from admission.cluster.no_cluster import NoCluster
from admission.engine.decide import decide
from admission.kube.manifest_review import manifest_review
from admission.kube.ownership import workload_of
from admission.kube.review import Phase
from admission.offline.file_cluster import FileCluster
from admission.releases.linking import compile_release
from admission.releases.rbac import rights_for
from admission.replay.subresources import as_judged
from admission.values import with_value, without
from tests.admission.engine.subresources.writes import (
    binding,
    changing,
    deployment,
    few_replicas,
    flock_definition,
    goose,
    no_debug,
    policy,
    reading_everything,
    scaling,
    sized_pod,
    small_memory,
    team_label,
    through,
)
from tests.admission.replay.recording import Recording, counts
from tests.support.engine import chain, documents, mutate, release_of, validate

LABELS, ANNOTATIONS = ("metadata", "labels"), ("metadata", "annotations")
POD, PROD = sized_pod(), {"selector": {"matchLabels": {"env": "prod"}}}
STRICT = {"allowExistingViolations": False}
KUBELET, SCHEDULER = "system:node:one", "system:kube-scheduler"
HPA = "system:serviceaccount:kube-system:horizontal-pod-autoscaler"
NAMESPACE = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "shop", "labels": {"team": "a"}}}
RESOURCES = ("spec", "containers", 0, "resources")
TOLERANT = with_value(POD, ("spec", "tolerations"), [{"operator": "Exists"}])
NO_TEAM = with_value(POD, LABELS, {})
DEBUGGED = ("spec", "ephemeralContainers"), [{"name": "sh", "image": "sh", "securityContext": {"privileged": True}}], "ephemeralcontainers"  # fmt: skip
BASELINE = {"plugin": "PodSecurity", "config": {"defaults": {"enforce": "baseline"}}}
RUNNING = policy("Pod", {"=(status)": {"=(phase)": "!Running"}})
SMALL_AND_LABELLED = policy("Pod", {"metadata": {"labels": {"cost": "?*"}}, "spec": {"containers": [{"resources": {"limits": {"memory": "<=1Gi"}}}]}}, **STRICT)  # fmt: skip


def resizing(before, after):
    return through("resize", sized_pod(before), sized_pod(after))


def geese(before, after):
    return scaling(before, after, "example.com", "geese")


def scoped(document, **scope):
    return [document, chain({"policy": document["metadata"]["name"]}, scope=scope)]


def own(kind, spec):
    return {"apiVersion": "gatehouse.dev/v1", "kind": kind, "metadata": {"name": "own"}, "spec": spec}


def excepted(document, **objects):
    terms = {"reason": "r", "owner": "o", "ends": "2999-01-01"}
    lifts = [{"step": document["metadata"]["name"]}]
    return [document, own("Exception", terms | {"lifts": lifts, "objects": objects})]


def native(resources):
    rules = [{"apiGroups": ["apps"], "apiVersions": ["v1"], "operations": ["UPDATE"], "resources": resources}]
    return {
        "apiVersion": "policies.kyverno.io/v1alpha1",
        "kind": "ValidatingPolicy",
        "metadata": {"name": "native"},
        "spec": {
            "validationActions": ["Deny"],
            "matchConstraints": {"resourceRules": rules},
            "validations": [{"expression": "object.spec.replicas <= 3"}],
        },
    }


CASES = {  # name: (documents, request, the statuses of the results)
    "a resize past the limit": ([small_memory()], resizing("512Mi", "2Gi"), ["fail"]),
    "a resize within it": ([small_memory()], resizing("512Mi", "1Gi"), ["pass"]),
    "a resize of what was too large": ([small_memory(**STRICT)], resizing("2Gi", "4Gi"), ["fail"]),
    "a resize towards the limit": ([small_memory(**STRICT)], resizing("4Gi", "2Gi"), ["skip"]),
    "a resize beside an old violation": ([chain({"plugin": "PodTolerationRestriction", "config": {"whitelist": [{"key": "a"}]}})], through("resize", TOLERANT, with_value(TOLERANT, (*RESOURCES, "limits", "memory"), "1Gi")), ["skip"]),
    "a new violation beside an old one": ([SMALL_AND_LABELLED], resizing("512Mi", "2Gi"), ["fail"]),
    "a resize, and a rule about labels": ([team_label()], resizing("512Mi", "2Gi"), []),
    "scaling past the limit": ([few_replicas()], scaling(2, 4), ["fail"]),
    "from zero": ([few_replicas()], scaling(0, 4), ["fail"]),
    "by an autoscaler": ([few_replicas()], scaling(2, 4, user=HPA), ["fail"]),
    "to zero": ([few_replicas()], scaling(2, 0), ["pass"]),
    "to the same number": ([few_replicas(**STRICT)], scaling(5, 5), []),
    "further past it": ([few_replicas(**STRICT)], scaling(5, 6), ["fail"]),
    "further, where old violations are allowed": ([few_replicas()], scaling(5, 6), ["fail"]),
    "towards it, where old violations are allowed": ([few_replicas()], scaling(6, 5), ["skip"]),
    "towards it": ([few_replicas(**STRICT)], scaling(6, 5), ["skip"]),
    "below a minimum": ([policy("Deployment", {"spec": {"replicas": ">=2"}})], scaling(2, 1), ["fail"]),
    "below a minimum, behind an old violation": ([policy("Deployment", {"metadata": {"labels": {"nope": "?*"}}, "spec": {"replicas": ">=2"}}, **STRICT)], scaling(2, 1), ["fail"]),
    "another kind": ([few_replicas()], scaling(2, 4, resource="statefulsets"), []),
    "an old violation that scaling has no part in": ([reading_everything("Deployment")], scaling(2, 4), ["skip"]),
    "a selector that takes the object": ([few_replicas(match=PROD)], scaling(2, 4), ["fail"]),
    "one that does not": ([few_replicas(match={"selector": {"matchLabels": {"env": "dev"}}})], scaling(2, 4), []),
    "a rule for CREATE alone": ([few_replicas(match={"operations": ["CREATE"]})], scaling(2, 4), []),
    "a tenant's policy": ([few_replicas(namespace="shop", match=PROD)], scaling(2, 4), ["fail"]),
    "another tenant's": ([few_replicas(namespace="lab")], scaling(2, 4), []),
    "resource rules for the object alone": ([native(["deployments"])], scaling(2, 4), []),
    "resource rules for the scale": ([native(["deployments/scale"])], scaling(2, 4), ["fail"]),
    "a custom resource": ([few_replicas("Goose", "size")], geese(2, 4), ["fail"]),
    "with a selector": ([few_replicas("Goose", "size", match=PROD)], geese(2, 4), ["fail"]),
    "a field that is not its replicas": ([few_replicas("Goose", "replicas")], geese(2, 4), []),
    "another custom kind": ([few_replicas("Duck", "size")], geese(2, 4), []),
    "a chain for the resource": (scoped(few_replicas(), rules=[{"resources": ["deployments"]}]), scaling(2, 4), ["fail"]),
    "a chain for others": (scoped(few_replicas(), rules=[{"resources": ["pods"]}]), scaling(2, 4), []),
    "a chain that excludes it": (scoped(few_replicas(), excludeRules=[{"resources": ["deployments"]}]), scaling(2, 4), []),
    "or its scale": (scoped(few_replicas(), excludeRules=[{"resources": ["deployments/scale"]}]), scaling(2, 4), []),
    "a chain that selects it": (scoped(few_replicas(), objectSelector=PROD["selector"]), scaling(2, 4), ["fail"]),
    "a chain that does not": (scoped(few_replicas(), objectSelector={"matchLabels": {"env": "dev"}}), scaling(2, 4), []),
    "an exception for the kind": (excepted(few_replicas(), kinds=["Deployment"], names=["web"]), scaling(2, 4), ["skip"]),
    "an exception by label": (excepted(few_replicas(), **PROD), scaling(2, 4), ["skip"]),
    "one for objects without it": (excepted(few_replicas(), selector={"matchExpressions": [{"key": "env", "operator": "DoesNotExist"}]}), scaling(2, 4), ["fail"]),
    "an exclusion of the kind": ([few_replicas(), own("Exclusions", {"resourceFilters": ["[Deployment,shop,*]"]})], scaling(2, 4), ["skip"]),
    "an exclusion of its scale": ([few_replicas(), own("Exclusions", {"resourceFilters": ["[Deployment/scale,*,*]"]})], scaling(2, 4), []),
    "a label removed through status": ([team_label()], changing(POD, LABELS, {}), ["fail"]),
    "by a kubelet": ([team_label()], changing(POD, LABELS, {}, user=KUBELET), ["fail"]),
    "through finalize": ([team_label("Namespace")], changing(NAMESPACE, LABELS, {}, "finalize"), ["fail"]),
    "another label": ([team_label(**STRICT)], changing(with_value(POD, LABELS, {"a": "b"}), LABELS, {"a": "c"}), []),
    "a label that brings the pod under a rule": ([small_memory(match=PROD, **STRICT)], changing(sized_pod("2Gi"), LABELS, {"env": "prod"}), ["fail"]),
    "an ordinary status": ([team_label(**STRICT), reading_everything("Pod")], changing(NO_TEAM, ("status",), {"phase": "Running"}), []),
    "an annotation, on a pod with an old violation": ([reading_everything("Pod")], changing(POD, ANNOTATIONS, {"ip": "1"}), ["skip"]),
    "a controller's annotation": ([no_debug()], changing(POD, ANNOTATIONS, {"example.com/a": "debug"}, user=HPA), []),
    "a status field that the rule names": ([RUNNING], changing(POD, ("status",), {"phase": "Running"}), ["fail"]),
    "the same, from a kubelet": ([RUNNING], changing(POD, ("status",), {"phase": "Running"}, user=KUBELET), []),
    "a binding's annotation": ([no_debug()], binding(annotations={"example.com/a": "debug"}), ["fail"]),
    "a harmless one": ([no_debug()], binding(annotations={"example.com/a": "b"}), ["pass"]),
    "a bare binding": ([reading_everything("Pod")], binding(), []),
    "the scheduler's": ([no_debug()], binding(SCHEDULER, annotations={"example.com/a": "debug"}), []),
    "a plugin's annotation": ([chain({"plugin": "EnforcePodAnnotations", "config": {"annotations": ["owner"]}})], changing(sized_pod(annotations={"owner": "a"}), ANNOTATIONS, {}), ["fail"]),
    "a plugin's label": ([chain(BASELINE)], changing(NAMESPACE, LABELS, {"pod-security.kubernetes.io/enforce": "none"}), ["fail"]),
    "a profile that a binding brings": ([chain(BASELINE)], binding(annotations={"container.apparmor.security.beta.kubernetes.io/app": "unconfined"}), ["fail"]),
    "a debug container, under a chain for pods": ([chain(BASELINE, scope={"rules": [{"resources": ["pods"]}]})], changing(POD, *DEBUGGED), ["fail"]),
}  # fmt: skip


def stored():
    labels = {"env": "prod"}
    return FileCluster([deployment(labels=labels), goose(labels=labels), flock_definition(), POD])


@pytest.mark.parametrize("sources, write, statuses", CASES.values(), ids=list(CASES))
def test_results(sources, write, statuses):
    decision = validate(release_of(*sources), cluster=stored(), **write)
    assert [result.status for result in decision.results] == statuses
    assert decision.allowed == ("fail" not in statuses)


def test_a_rule_about_replicas_alone_needs_no_lookup():
    decision = validate(release_of(few_replicas()), cluster=NoCluster(), **scaling(2, 4))
    assert [v.place for result in decision.denials for v in result.outcome.violations] == ["spec.replicas"]
    assert decision.facts.answers == {}


@pytest.mark.parametrize("cluster", [NoCluster(), FileCluster([])], ids=["no answer", "no object"])
def test_an_object_that_cannot_be_read_is_an_error(cluster):
    decision = validate(release_of(few_replicas(match=PROD)), cluster=cluster, **scaling(2, 4))
    assert [result.status for result in decision.denials] == ["error"]


def test_an_audit_does_not_hold_up_the_reply_for_the_object():
    release = compile_release(documents(few_replicas(match=PROD, failureAction="Audit")))
    review = manifest_review(phase=Phase.VALIDATE, **scaling(2, 4))
    decision = decide(release, review, stored(), audit_seconds=1)
    assert ([result.status for result in decision.results], decision.facts.answers) == (["deferred"], {})
    assert [result.status for result in decide(release, review, stored()).results] == ["fail"]


def test_mutators_and_generate_rules_keep_to_their_own_requests():
    generating = team_label()
    [rule] = generating["spec"]["rules"]
    del rule["validate"]
    rule["match"]["any"][0]["resources"] |= PROD
    rule["generate"] = {"apiVersion": "v1", "kind": "ConfigMap", "name": "a", "namespace": "shop", "data": {}}
    release = release_of(generating, chain({"plugin": "AddAutoscalerAnnotation"}))
    write = changing(POD, LABELS, {"env": "prod"})
    assert mutate(release, **write).results == validate(release, **write).results == []


def test_the_roles_cover_the_lookups():
    def needed(*sources):
        return {key[1:3]: verbs for key, verbs in rights_for(release_of(*sources)).verbs.items()}

    assert needed(few_replicas(), small_memory()) == {}
    assert needed(few_replicas(match=PROD), no_debug()) == {
        ("apps", "deployments"): {"get"},
        ("", "pods"): {"get"},
    }
    assert list(needed(few_replicas("Goose"))) == [("apiextensions.k8s.io", "customresourcedefinitions")]


def test_a_replay_repeats_the_decision_on_the_object_that_was_read():
    rule = few_replicas(match=PROD)
    recording = Recording(rule, cluster=stored())
    for write in (scaling(2, 4), scaling(2, 3)):
        recording.call(Phase.VALIDATE, write.pop("manifest"), **write)
    lower = with_value(rule, ("spec", "rules", 0, "validate", "pattern", "spec", "replicas"), "<=2")
    assert counts(recording.replay(rule)) == {"total": 2}
    assert counts(recording.replay(lower)) == {"total": 2, "newly_denied": 1}
    assert counts(recording.replay()) == {"total": 2, "newly_allowed": 1}


@pytest.mark.parametrize(
    "rule, write, kind",
    [
        (few_replicas(), scaling(2, 4), "Deployment"),
        (few_replicas(match=PROD), scaling(2, 4), "Deployment"),
        (few_replicas("Goose", "size"), geese(2, 4), "Goose"),
        (no_debug(), binding(annotations={"example.com/a": "debug"}), "Pod"),
        (native(["deployments/scale"]), scaling(2, 4), "Scale"),
    ],
)
def test_an_exception_for_what_a_denial_judged_lifts_it(rule, write, kind):
    recording, request = Recording(rule, cluster=stored()), without(write, "manifest")
    assert not recording.call(Phase.VALIDATE, write["manifest"], **request).allowed
    [call] = recording.calls()
    judged = as_judged(call.review, call.record["facts"], recording.release, [rule["metadata"]["name"]])
    group, found, name, _ = workload_of(judged)
    assert (found, name) == (kind, "web")
    lifted = excepted(rule, namespaces=["shop"], workload={"apiGroup": group, "kind": kind, "name": name})
    assert validate(release_of(*lifted), cluster=stored(), **write).allowed
