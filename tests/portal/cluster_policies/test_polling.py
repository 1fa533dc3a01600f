"""From objects on a real apiserver to releases and statuses. The job runs in this process."""

from contextlib import closing
from datetime import timedelta

import pytest
from django.db.models import F
from django.utils import timezone

from admission.cluster.api import Api, path_of
from admission.cluster.change_watch import ChangeWatch
from admission.cluster.connection import Connection
from admission.registration.options import Options
from admission.registration.policy_kinds import POLICY_KINDS
from admission.rule import Mode
from devtools.process import wait_until
from portal.cluster_policies import watching
from portal.cluster_policies.models import Applied, Progress, Watch
from portal.cluster_policies.polling import accept_removals, follow
from portal.cluster_policies.reading import create_definitions, read_cluster
from portal.cluster_policies.shadow import set_shadow
from portal.cluster_policies.statuses import PATIENCE
from portal.cluster_policies.timing import next_look, occasion, working_watch
from portal.clusters.models import only_cluster
from portal.people.access import Access, NotPermitted, local_access
from portal.people.models import Role
from portal.registration.models import Registration
from portal.store import approvals, holds
from portal.store.drafts import save_documents
from portal.store.models import Approval, Entry, Release, Revision
from portal.store.releases import live_number, live_release
from tests.deploy.chart import rendered
from tests.portal.cluster_policies.rig import live, own, policy, raised
from tests.support.clusters import context
from tests.support.engine import documents
from tests.support.policies import label_policy

pytestmark = pytest.mark.django_db

OPTIONS = Options(cluster_policies=True, exception_namespaces=("waivers",))
APPROVER = Access("approver", Role.APPROVER)
CRDS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
RBAC = "/apis/rbac.authorization.k8s.io/v1"


def waiver(namespace):
    lifted = [{"policyName": "a", "ruleNames": ["*"]}]
    spec = {"exceptions": lifted, "match": {"any": [{"resources": {"kinds": ["Pod"]}}]}}
    return own("PolicyException", "waiver", namespace, **spec) | {"apiVersion": "kyverno.io/v2"}


def path(obj):
    kind, metadata = POLICY_KINDS[obj["apiVersion"].partition("/")[0], obj["kind"]], obj["metadata"]
    return path_of(obj["apiVersion"], kind.resource, metadata.get("namespace", ""), metadata["name"])


class Cluster:
    def __init__(self, plane):
        self.plane, self.applied = plane, []

    def define(self):
        def is_served():
            create_definitions(api, snapshot := read_cluster(api, OPTIONS))
            return not (snapshot.unserved or snapshot.errors)

        with Api(Connection(self.plane.kubeconfig)) as api:
            wait_until(is_served, "the CRDs")

    def apply(self, *objects):
        for obj in objects:
            target, patch = f"{path(obj)}?fieldManager=test", "application/apply-patch+yaml"
            assert self.plane.request("PATCH", target, obj, content_type=patch).status < 300
        self.applied += objects
        return self.settle()

    def delete(self, *objects):
        for obj in objects:
            self.plane.request("DELETE", path(obj))
        return self.settle()

    def look(self, options=OPTIONS, user=""):
        return follow(
            context(Connection(self.plane.dev_kubeconfig if user else self.plane.kubeconfig), options)
        )

    def settle(self, options=OPTIONS, user=""):
        wait_until(lambda: not self.look(options, user).changing_since, "the cluster to rest")
        return live_number(only_cluster())

    def ready(self, obj):
        [condition] = self.plane.request("GET", path(obj)).body["status"]["conditions"]
        return condition["reason"], condition["message"]


@pytest.fixture
def cluster(plane):
    Registration.objects.create(cluster=only_cluster(), state="registered", release=1000)
    cluster = Cluster(plane)
    cluster.define()
    yield cluster
    for obj in cluster.applied:
        plane.request("DELETE", path(obj))


def test_changes_that_arrive_together_make_one_release_and_noise_makes_none(cluster, plane):
    a, b = policy("a"), policy("b", "shop")
    plane.request("POST", path(a).rpartition("/")[0], a)
    cluster.look()
    assert (cluster.apply(b), live()) == (1, ["shop/b", "a"])
    assert cluster.ready(a) == cluster.ready(b) == ("Succeeded", "Ready")
    noise = {
        "metadata": {"labels": {"chart": "2"}, "annotations": {"argocd.argoproj.io/tracking-id": "x"}},
        "spec": {"background": True, "admission": True},
    }
    version = plane.request("PATCH", path(a), noise).body["metadata"]["generation"]
    assert (cluster.settle(), Revision.objects.count()) == (1, 2)
    stored = plane.request("GET", path(a)).body
    assert stored["status"]["conditions"][0]["observedGeneration"] == version
    cluster.settle()
    assert plane.request("GET", path(a)).body == stored
    with pytest.raises(NotPermitted, match="managed by the source 'cluster'"):
        save_documents(documents(label_policy("a")), author=Access("admin", Role.ADMINISTRATOR))
    assert (cluster.delete(a), live()) == (2, ["shop/b"])


@pytest.fixture
def watched(cluster, plane):
    """Gives a function that steps a watcher until changes have come to rest, or its row passes another test."""
    following = context(Connection(plane.kubeconfig), OPTIONS)
    with closing(watching.Watcher(following)) as watcher:

        def step_until(
            holds=lambda watch: not watch.busy_since and watch.rests != Progress.objects.get().rests,
        ):
            wait_until(
                lambda: watcher.step() or ((row := working_watch(only_cluster())) and holds(row)), "it"
            )

        cluster.look()
        step_until()
        yield step_until


def test_after_a_watched_change_one_look_is_enough(cluster, plane, watched, monkeypatch):
    cluster.settle()
    monkeypatch.setattr(watching, "QUIET_SECONDS", 3600)
    for one in (policy("a"), policy("b", "shop")):
        plane.request("POST", path(one).rpartition("/")[0], one)
        cluster.applied.append(one)
    watched(lambda watch: watch.busy_since)
    cluster.look()
    cluster.look()
    assert live() == []
    monkeypatch.setattr(watching, "QUIET_SECONDS", 0)
    watched()
    assert next_look(context(Connection(plane.kubeconfig), OPTIONS)) <= timezone.now()
    cluster.look()
    assert (live(), live_number(only_cluster())) == (["shop/b", "a"], 1)


@pytest.mark.parametrize(
    "events, quiet",
    [("ADDED", 0.1), ("ADDED MODIFIED ADDED", 0.5), ("DELETED", 0.2), ("DELETED DELETED", 1.0)],
)
def test_more_changes_and_deletions_are_waited_for_longer(events, quiet):
    burst = watching.Burst()
    for event in events.split():
        burst.add(event, 0.0)
    assert burst.ends_at == quiet


PACES = {  # name: (the watch's row, seconds since the last look, whether a look is due)
    "watched": ({}, 20, False),
    "watched, and long ago": ({}, 31, True),
    "the watch fails": ({"worked_at": None}, 3, True),
    "changes have come to rest": ({"rests": 1}, 0, True),
}


@pytest.mark.parametrize("row, age, is_due", PACES.values(), ids=list(PACES))
def test_the_cluster_is_polled_only_while_it_cannot_be_watched(row, age, is_due):
    cluster, now = only_cluster(), timezone.now()
    Watch.objects.create(cluster=cluster, **{"worked_at": now, **row})
    Progress.objects.create(
        cluster=cluster, looked_at=now - timedelta(seconds=age), occasion=occasion(cluster)
    )
    following = context(Connection(in_cluster=True), OPTIONS)
    assert (next_look(following) <= timezone.now()) is is_due
    approvals.set_approval_required(True, by=local_access())
    assert next_look(following) <= timezone.now()


def test_a_watch_tells_of_changes_and_not_of_statuses(cluster, plane):
    cluster.apply(a := policy("a"))
    told = []
    with Api(Connection(plane.kubeconfig)) as api, Api(Connection(plane.dev_kubeconfig)) as unauthorized:
        watch = ChangeWatch(api, path(a).rpartition("/")[0], lambda *event: told.append(event))
        refused = ChangeWatch(unauthorized, path(a).rpartition("/")[0], lambda *event: told.append(event))
        wait_until(lambda: told and not refused.works, "the lists")
        plane.request("PATCH", f"{path(a)}/status", {"status": {"ready": False}})
        plane.request("PATCH", path(a), {"metadata": {"annotations": {"a": "b"}}})
        plane.request("PATCH", path(a), {"spec": {"background": False}})
        plane.request("DELETE", path(a))
        wait_until(lambda: ("DELETED", "a") in told, "the deletion")
        watch.stop()
        refused.stop()
    assert ([event for event, _ in told], watch.works) == (
        ["LISTED", "MODIFIED", "MODIFIED", "DELETED"],
        True,
    )


def test_kubectl_prints_what_it_does_with_kyverno(cluster, plane):
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}
    cel = own("ValidatingPolicy", "v", matchConstraints={"resourceRules": [rule]}, validations=[{"expression": "true"}])  # fmt: skip
    cel["apiVersion"] = "policies.kyverno.io/v1"
    cluster.apply(a := policy("a"), cel)
    table = plane.request(
        "GET", path(a), headers={"Accept": "application/json;as=Table;g=meta.k8s.io;v=v1"}
    ).body
    row = dict(
        zip((column["name"] for column in table["columnDefinitions"]), table["rows"][0]["cells"], strict=True)
    )
    assert {"Validate": 1, "Mutate": 0, "Ready": "True", "Message": "Ready"}.items() <= row.items()
    stale = {"type": "RBACPermissionsGranted", "status": "False", "reason": "Failed"}
    plane.request("PATCH", f"{path(cel)}/status", {"status": {"conditionStatus": {"conditions": [stale]}}})
    cluster.settle()
    status = plane.request("GET", path(cel)).body["status"]["conditionStatus"]
    conditions = {one["type"]: (one["status"], one["observedGeneration"]) for one in status["conditions"]}
    assert (status["ready"], conditions) == (True, {"Ready": ("True", 1), "WebhookConfigured": ("True", 1)})
    plane.kubectl("wait", "--for=condition=Ready", "kyverno", "--all", "--timeout=20s", check=True)


def test_the_status_names_the_controllers_that_a_policy_covers(cluster, plane):
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}
    cel = own("ValidatingPolicy", "v", matchConstraints={"resourceRules": [rule]}, validations=[{"expression": "true"}])  # fmt: skip
    cel["apiVersion"] = "policies.kyverno.io/v1"
    cluster.apply(a := policy("a"), cel)

    def covered():
        rules, configs = (plane.request("GET", path(one)).body["status"]["autogen"] for one in (a, cel))
        kinds = {one["name"]: one["match"]["any"][0]["resources"]["kinds"][0] for one in rules["rules"]}
        return kinds, {
            key: sorted(t["kind"] for t in one["targets"]) for key, one in configs["configs"].items()
        }

    assert covered() == (
        {"autogen-check": "apps/*/DaemonSet", "autogen-cronjob-check": "batch/*/CronJob"},
        {
            "defaults": ["DaemonSet", "Deployment", "Job", "ReplicaSet", "StatefulSet"],
            "cronjobs": ["CronJob"],
        },
    )
    a["metadata"]["annotations"] = {"pod-policies.kyverno.io/autogen-controllers": "none"}
    cel["spec"]["autogen"] = {"podControllers": {"controllers": ["jobs"]}}
    cluster.apply(a, cel)
    assert covered() == ({}, {"defaults": ["Job"]})


def test_ready_waits_for_the_registration(cluster, plane):
    Registration.objects.update(release=0)
    cluster.apply(a := policy("a"))
    assert "status" not in plane.request("GET", path(a)).body
    Release.objects.update(created_at=F("created_at") - PATIENCE)
    cluster.settle()
    assert cluster.ready(a)[0] == "Pending"
    Registration.objects.update(release=1)
    cluster.settle()
    assert cluster.ready(a)[0] == "Succeeded"


def test_a_bad_object_holds_up_no_other(cluster):
    cluster.apply(policy("a"), own("Chain", "main", steps=[{"policy": "a"}]))
    typo, namesake, calling = policy("a"), policy("a", "shop"), policy("calling")
    typo["spec"]["backgrund"] = False
    calling["spec"]["rules"][0]["context"] = [
        {"name": "x", "apiCall": {"service": {"url": "https://a.example"}}}
    ]
    assert (cluster.apply(typo, namesake, calling, policy("z")), live()) == (2, ["a", "z"])
    assert {cluster.ready(obj)[0] for obj in (typo, namesake, calling)} == {"Invalid"}
    assert cluster.ready(typo)[1].endswith(
        "did you mean 'background'?; the revision before it stays in force"
    )
    assert "use another name, or ask an administrator" in cluster.ready(namesake)[1]
    assert "give --allow-host a.example" in cluster.ready(calling)[1]


def test_a_policy_that_a_chain_names_goes_only_with_its_step(cluster):
    cluster.apply(a := policy("a"), chain := own("Chain", "main", steps=[{"policy": "a"}]))
    assert (cluster.delete(a), live()) == (1, ["a"])
    assert "it cannot be removed" in Applied.objects.get(name="a").message
    assert (cluster.delete(chain), live()) == (2, [])


def test_exceptions_count_only_from_listed_namespaces(cluster, admin_client):
    everything = {"resourceFilters": ["[*,*,*]"]}
    tenants = (waiver("shop"), own("Exclusions", "all", "shop", **everything))
    cluster.apply(
        policy("a"), waiver("waivers"), own("Exclusions", "platform", "waivers", **everything), *tenants
    )
    assert [one.identity.short for one in live_release(only_cluster()).exemptions] == [
        "platform",
        "waivers/waiver",
    ]
    assert "platform" in admin_client.get("/admin/store/exceptionentry/").text
    why = "exceptions in shop do not count; an administrator can give --exception-namespace"
    assert {cluster.ready(obj) for obj in tenants} == {("Ignored", why)}
    cluster.settle(Options(cluster_policies=True))
    assert live_release(only_cluster()).exemptions == ()


def test_settings_come_and_go_with_their_object(cluster):
    save_documents(documents(label_policy("drafted")), author=local_access())
    settings = own("PolicySettings", "soft", policy="a", mode="warn")
    stray = own("PolicySettings", "stray", policy="drafted", mode="warn")
    cluster.apply(policy("a"), settings, stray)
    assert [(step.name, step.strictness.mode) for step in live_release(only_cluster()).steps] == [
        ("a", Mode.WARN)
    ]
    assert [cluster.ready(obj)[0] for obj in (settings, stray)] == ["Succeeded", "Invalid"]
    assert cluster.apply(own("PolicySettings", "soft", policy="a", mode="wran")) == 1
    cluster.delete(settings)
    assert live_release(only_cluster()).steps[0].strictness.mode is None


def test_approval_and_a_pin_bind_the_cluster_too(cluster):
    approvals.set_approval_required(True, by=local_access())
    assert cluster.apply(a := policy("a")) == 0
    request = Approval.objects.get()
    assert cluster.ready(a) == ("Waiting", f"request {request.pk} waits for approval in the portal")
    approvals.reject(request, by=APPROVER)
    assert (cluster.apply(b := policy("b")), cluster.ready(a)[0]) == (0, "Rejected")
    approvals.approve(Approval.objects.get(state="requested"), by=APPROVER)
    assert (cluster.settle(), live(), cluster.ready(b)[0]) == (1, ["b"], "Succeeded")
    approvals.set_approval_required(False, by=local_access())
    holds.pin(context(), 1, by=local_access())
    assert (cluster.apply(c := policy("c")), cluster.ready(c)[0]) == (1, "Waiting")
    holds.resume(context(), by=local_access())
    assert (cluster.settle(), live(), cluster.ready(c)[0]) == (2, ["b", "c"], "Succeeded")


def test_when_most_policies_go_they_hold_until_that_is_accepted(cluster, admin_client):
    cluster.apply(*(policies := [policy(name) for name in "abcd"]))
    assert cluster.delete(*policies[:3]) == 1
    text = "The release keeps 3 documents that the cluster lost: most policies went at once."
    assert raised() == {"policies_gone": text}
    assert 'gatehouse_alarm{alarm="policies_gone"} 1.0' in admin_client.get("/metrics").text
    cluster.apply(policies[0], *map(policy, "xyz"))
    assert live() == list("abcdxyz")
    assert "still in force: 2" in admin_client.get("/admin/following/applied/").text
    admin_client.post("/admin/following/applied/accept/")
    assert (cluster.settle(), live(), raised()) == (3, list("adxyz"), {})


def test_what_cannot_be_listed_is_not_taken_for_deleted(cluster):
    cluster.apply(policy("a"))
    assert (cluster.settle(user="dev"), live()) == (1, ["a"])
    assert "cannot be listed" in raised()["not_following"]
    assert (cluster.settle(), raised()) == (1, {})


def test_shadow_outlasts_resuming_and_leaves_the_drafts_alone(cluster):
    chain = own("Chain", "main", steps=[{"plugin": "AlwaysDeny"}, {"policy": "a", "mode": "enforce"}])
    cluster.apply(policy("a"), policy("b"), chain)
    set_shadow(context(), True)
    holds.lower_mode(only_cluster(), "b", Mode.OFF, by=local_access())
    assert [step.strictness.mode for step in live_release(only_cluster()).steps] == [
        Mode.AUDIT,
        Mode.AUDIT,
        Mode.OFF,
    ]
    holds.resume(context(), by=local_access())
    assert {step.strictness.mode for step in live_release(only_cluster()).steps} == {Mode.AUDIT}
    set_shadow(context(), False)
    assert [step.strictness.mode for step in live_release(only_cluster()).steps] == [None, Mode.ENFORCE, None]
    assert Revision.objects.count() == Entry.objects.count()


def test_when_a_crd_vanishes_its_policies_hold(cluster, plane):
    cluster.apply(only := policy("a", "shop"))
    plane.request("DELETE", f"{CRDS}/policies.kyverno.io")
    wait_until(lambda: plane.request("GET", f"{CRDS}/policies.kyverno.io").status == 404, "the CRD to go")
    cluster.define()
    assert (cluster.settle(), live()) == (1, ["shop/a"])
    assert "the CRD policies.kyverno.io was deleted" in raised()["policies_gone"]
    assert (cluster.apply(only), raised()) == (1, {})


def test_when_their_crd_vanishes_settings_hold(cluster, plane):
    cluster.apply(policy("a"), own("PolicySettings", "soft", policy="a", mode="audit"))
    plane.request("DELETE", definition := f"{CRDS}/policysettings.gatehouse.dev")
    wait_until(lambda: plane.request("GET", definition).status == 404, "the CRD to go")
    cluster.define()
    assert (cluster.settle(), cluster.apply(policy("b"))) == (1, 2)
    assert live_release(only_cluster()).steps[0].strictness.mode is Mode.AUDIT
    assert "the CRD policysettings.gatehouse.dev was deleted" in raised()["policies_gone"]
    accept_removals(only_cluster(), by=local_access())
    assert (cluster.settle(), live_release(only_cluster()).steps[0].strictness.mode, raised()) == (
        3,
        None,
        {},
    )


def test_the_charts_rules_are_enough(cluster, plane, tmp_path):
    def bind(name):
        role = {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": name}
        binding = {"metadata": {"name": name}, "roleRef": role, "subjects": [{"kind": "User", "name": "dev"}]}
        plane.request("POST", f"{RBAC}/clusterrolebindings", binding)
        return f"{RBAC}/clusterrolebindings/{name}"

    roles = [
        one for one in rendered(tmp_path, clusterPolicies={"enabled": True}) if one["kind"] == "ClusterRole"
    ]
    roles = [role for role in roles if role["metadata"]["name"].endswith((":worker", ":policies"))]
    bindings = [
        bind(plane.request("POST", f"{RBAC}/clusterroles", r).body["metadata"]["name"]) for r in roles
    ]
    plane.request("DELETE", f"{CRDS}/chains.gatehouse.dev")
    plane.request("POST", path(a := policy("a")).rpartition("/")[0], a)
    cluster.applied.append(a)
    wait_until(lambda: plane.request("GET", f"{CRDS}/chains.gatehouse.dev").status == 404, "the CRD to go")
    wait_until(lambda: not cluster.look(user="dev").trouble and live(), "a run without trouble")
    created = plane.request("GET", f"{CRDS}/chains.gatehouse.dev").status
    for binding in bindings:
        plane.request("DELETE", binding)
    assert (cluster.ready(a)[0], created) == ("Succeeded", 200)
