"""What the workers do to a real cluster."""

import base64
from types import SimpleNamespace

import pytest
from django.apps import apps
from django.contrib.auth.models import User

from admission.cluster.connection import Connection
from admission.releases.requirements import lacking
from admission.rule import Mode, Outcome, Status
from admission.spool.redaction import Redactor
from admission.spool.settings import MaskSettings, SecretPath
from devtools.process import wait_until
from portal.generation import queue_runner, reconciling, session
from portal.generation.applying import NEEDS_MASKED
from portal.generation.generated_objects import LABEL, Copier
from portal.generation.models import Generator, Link, Made, Work
from portal.people.models import Profile
from tests.portal.generation.policies import (
    classic,
    clone,
    config_map,
    constraints,
    generating,
    labelling,
    manifest,
    rule,
)
from tests.portal.log import rig
from tests.support.engine import release_of

pytestmark = pytest.mark.servers

HERE = "{{request.namespace}}"
PLANTED = "correct-horse-battery"
ENCODED = base64.b64encode(PLANTED.encode()).decode()
APPEND = '[{"op": "add", "path": "/metadata/finalizers/-", "value": "example.com/{{request.name}}"}]'


def on_maps(world, resources=None, **fields):
    return rule(kind="ConfigMap", resources=world.mine | (resources or {}), **fields)


def making(world, spec=None, **generate):
    generate = config_map("made", HERE) | {"synchronize": True} | generate
    return classic(on_maps(world, generate=generate), **(spec or {}))


def cloning(world, family="classic"):
    if family == "classic":
        return classic(
            on_maps(world, generate=clone("default", world.home, namespace=HERE, synchronize=True))
        )
    return generating(
        f"generator.Apply(request.namespace, [resource.Get('v1', 'secrets', 'default', '{world.home}')])",
        constraints("configmaps", objectSelector=world.mine["selector"]),
        evaluation={"synchronize": {"enabled": True}},
    )


def data_of(world, name="made", kind="ConfigMap"):
    return (found := world.get(kind, name)) and found.get("data", {})


def replace_copy(world, _trigger):
    world.delete(copy := world.get("ConfigMap", "made"))
    world.create(manifest("ConfigMap", "made", world.home, copy["metadata"]["labels"], data={"mine": "1"}))


ONE = {"a": "1"}
CHANGES = {  # name: (the change, the copy's data afterwards with synchronize)
    "an edited copy": (lambda w, _: w.patch(w.get("ConfigMap", "made"), data={"a": "2", "b": "3"}), ONE),
    "a deleted copy": (lambda w, _: w.delete(w.get("ConfigMap", "made")), ONE),
    "a replaced copy": (replace_copy, ONE),
    "a deleted trigger": (lambda w, trigger: w.delete(trigger), None),
    "a trigger that no longer matches": (
        lambda w, trigger: w.patch(trigger, metadata={"labels": None}),
        None,
    ),
    "a removed rule": (lambda w, _: w.unpublish(), None),
}


@pytest.mark.parametrize("synchronize", [True, False], ids=["synchronized", "left alone"])
@pytest.mark.parametrize("change, after", CHANGES.values(), ids=list(CHANGES))
def test_changes(world, change, after, synchronize):
    world.publish(making(world, synchronize=synchronize))
    trigger = world.trigger()
    assert (data_of(world), world.sync()) == (ONE, 0)
    change(world, trigger)
    changed = data_of(world)
    world.sync()
    assert (data_of(world), Work.objects.count()) == (after if synchronize else changed, 0)


@pytest.mark.parametrize("server_side", [False, True])
def test_a_changed_rule_reaches_its_objects_and_leaves_others_their_metadata(world, server_side):
    spec = {"useServerSideApply": server_side}
    world.publish(making(world, spec, data={"metadata": {"labels": {"old": "1"}}, "data": ONE}))
    world.trigger()
    world.patch(world.get("ConfigMap", "made"), metadata={"labels": {"theirs": "1"}}, data={"theirs": "1"})
    world.publish(making(world, spec, data={"data": {"b": "2"}}))
    world.sync()
    assert world.get("ConfigMap", "made")["metadata"]["labels"] == {LABEL: "true", "theirs": "1"}
    assert data_of(world) == {"b": "2"} | ({"theirs": "1"} if server_side else {})


def named(world, family, name):
    if family == "classic":
        return making(world, name=name)
    fields = f"'apiVersion': dyn('v1'), 'kind': dyn('ConfigMap'), 'metadata': dyn({{'name': '{name}'}})"
    return generating(
        f"generator.Apply(request.namespace, [{{{fields}, 'data': dyn({ONE})}}])",
        constraints("configmaps", objectSelector=world.mine["selector"]),
        evaluation={"synchronize": {"enabled": True}},
    )


@pytest.mark.parametrize("family, former", [("classic", ONE), ("CEL", None)])
def test_an_object_that_a_changed_rule_no_longer_names_fares_as_in_kyverno(world, family, former):
    world.publish(named(world, family, "made"))
    trigger = world.trigger()
    world.publish(named(world, family, "renamed"))
    world.sync()
    assert (data_of(world), data_of(world, "renamed")) == (former, ONE)
    world.delete(trigger)
    world.sync()
    assert (data_of(world), data_of(world, "renamed")) == (former, None)


@pytest.mark.parametrize("family, is_kept", [("classic", True), ("CEL", False)])
def test_a_removed_rules_clone_fares_as_in_kyverno(world, family, is_kept):
    world.create(manifest("Secret", world.home, "default", data={"a": ENCODED}))
    world.publish(cloning(world, family))
    world.trigger()
    Generator.objects.update(cleans_up=True)  # as an older version left it
    world.sync()
    world.unpublish()
    world.sync()
    assert bool(world.get("Secret", world.home)) == is_kept


@pytest.mark.parametrize("is_later", [True, False])
def test_an_object_that_overtakes_the_worker_is_followed_but_never_deleted(world, is_later):
    world.publish(making(world))
    other = manifest("ConfigMap", "made", world.home, data={"a": "stale"})
    if not is_later:
        world.create(other)
    world.admit(trigger := world.create(manifest("ConfigMap", "trigger", world.home, world.labels)))
    if is_later:
        world.create(other)
    world.work()
    assert bool(world.errors()) != is_later
    world.delete(trigger)
    world.sync()
    assert data_of(world) == (ONE if is_later else other["data"])


def test_a_target_that_cannot_be_judged_holds_up_no_other_and_its_failure_quotes_no_value(world):
    for name, size in (("sized", "3"), ("unsized", PLANTED)):
        world.create(manifest("ConfigMap", name, world.home, data={"size": size}))
    small = {"all": [{"key": "{{ add(target.data.size, '1') }}", "operator": "Equals", "value": "4"}]}
    target = {"kind": "ConfigMap", "namespace": HERE, "name": "*sized", "preconditions": small}
    world.publish(classic(on_maps(world, mutate={"targets": [target], "patchStrategicMerge": {"data": ONE}})))
    world.trigger()
    assert (data_of(world, "sized"), data_of(world, "unsized")) == (ONE | {"size": "3"}, {"size": PLANTED})
    assert world.errors() == ["the rule failed; the details may quote a masked value, and are withheld"]


def test_what_a_controller_fills_in_is_not_taken_out_again(world):
    token = {
        "type": "kubernetes.io/service-account-token",
        "metadata": {"annotations": {"kubernetes.io/service-account.name": "ci"}},
    }
    world.publish(making(world, kind="Secret", data=token))
    world.trigger()
    filled = world.patch(world.get("Secret", "made"), data={"token": ENCODED})
    world.sync()
    assert world.get("Secret", "made") == filled


KEPT = {
    "orphaning": lambda w: (w.publish(making(w, orphanDownstreamOnPolicyDelete=True)), w.unpublish()),
    "audit mode": lambda w: (w.publish(making(w), mode=Mode.AUDIT), w.delete(w.get("ConfigMap", "trigger"))),
    "removal in audit mode": lambda w: (w.publish(making(w), mode=Mode.AUDIT), w.unpublish()),
    "somebody else's in its place": lambda w: (replace_copy(w, None), w.sync(), w.unpublish()),
    "another trigger wants it": lambda w: (w.trigger("second"), w.delete(w.get("ConfigMap", "trigger"))),
}


@pytest.mark.parametrize("change", KEPT.values(), ids=list(KEPT))
def test_what_is_not_deleted(world, change):
    world.publish(making(world))
    world.trigger()
    change(world)
    world.sync()
    assert (data_of(world), world.errors()) == (ONE, [])


@pytest.mark.parametrize("family", ["classic", "CEL"])
def test_a_clone_follows_its_source(world, family):
    world.publish(cloning(world, family))
    world.trigger()
    assert len(world.errors()) == 1
    source = world.create(manifest("Secret", world.home, "default", data={"a": ENCODED}))
    world.sync()
    assert (data_of(world, world.home, "Secret"), world.errors()) == ({"a": ENCODED}, [])
    world.patch(source, data={"a": None, "b": "Mg=="})
    assert (world.sync(), data_of(world, world.home, "Secret")) == (1, {"b": "Mg=="})
    world.delete(source)
    world.sync()
    assert data_of(world, world.home, "Secret") is None


def test_no_secret_is_stored_or_logged_even_when_a_refusal_quotes_it(world, caplog, monkeypatch):
    monkeypatch.setattr(queue_runner, "MAX_ATTEMPTS", 1)
    world.create(manifest("Secret", world.home, "default", data={"a": ENCODED}))
    read = {"name": "s", "apiCall": {"urlPath": f"/api/v1/namespaces/default/secrets/{world.home}"}}
    bad = config_map("bad", HERE) | {"data": {"metadata": {"labels": {"a": "{{base64_decode(s.data.a)}}!"}}}}
    world.publish(cloning(world), classic(on_maps(world, context=[read], generate=bad), name="quoting"))
    world.trigger()
    assert data_of(world, world.home, "Secret") == {"a": ENCODED}
    assert world.errors() == [
        f"creating configmaps {world.home}/bad: the apiserver answered 422; "
        "the details may quote a Secret, and are withheld"
    ]
    stored = str(
        [[list(model.objects.values()) for model in apps.get_models()], world.log.rows(), caplog.text]
    )
    assert PLANTED not in stored
    assert ENCODED not in stored
    assert set(Made.objects.values_list("content", flat=True)) == {""}


KYVERNOS = {"generate.kyverno.io/policy-name": "policy", "app.kubernetes.io/managed-by": "kyverno"}
IN_THE_WAY = {  # name: (its labels, --adopt-kyverno, the failure, if it is left alone)
    "a forged label": ({LABEL: "true"}, True, "was not made by Gatehouse"),
    "Kyverno's, unasked": (KYVERNOS, False, "give --adopt-kyverno"),
    "Kyverno's for another policy": ({"generate.kyverno.io/policy-name": "other"}, True, "was not made"),
}


@pytest.mark.parametrize("labels, adopt, failure", IN_THE_WAY.values(), ids=list(IN_THE_WAY))
def test_an_object_that_was_there_is_neither_changed_nor_deleted(world, monkeypatch, labels, adopt, failure):
    monkeypatch.setenv("GATEHOUSE_ADOPT_KYVERNO", str(adopt))
    there = world.create(manifest("ConfigMap", "made", world.home, labels, data={"mine": "1"}))
    world.publish(making(world))
    world.trigger()
    assert [failure in error for error in world.errors()] == [True]
    world.unpublish()
    world.sync()
    assert world.get("ConfigMap", "made") == there


def test_adoption_keeps_the_object_and_generates_nothing_new(world, monkeypatch):
    for name in ("old", "bare"):
        world.create(manifest("ConfigMap", name, world.home, world.labels))
    there = world.create(manifest("ConfigMap", "old-copy", world.home, KYVERNOS, data=ONE))
    world.publish(making(world, name="{{request.name}}-copy"))
    assert world.reconcile() == 0
    monkeypatch.setenv("GATEHOUSE_ADOPT_KYVERNO", "True")
    assert (world.reconcile(), world.reconcile(), data_of(world, "bare-copy")) == (1, 0, None)
    metadata = world.get("ConfigMap", "old-copy")["metadata"]
    assert (metadata["uid"], metadata["labels"]) == (there["metadata"]["uid"], {LABEL: "true"})
    world.unpublish()
    world.sync()
    assert data_of(world, "old-copy") is None


def test_an_object_stays_ours_if_the_worker_dies_before_it_learns_the_uid(world, monkeypatch):
    world.publish(making(world))
    with monkeypatch.context() as patch:
        patch.setattr(Copier, "_remember", lambda *_, **__: exit())
        with pytest.raises(SystemExit):
            world.trigger()
    world.work()
    assert Made.objects.get(owned=True).uid == world.get("ConfigMap", "made")["metadata"]["uid"]


def namesake(world, stored):
    return world.admit(stored | {"metadata": stored["metadata"] | {"uid": "refused"}})


REFUSED_LATER = {
    "a creation": lambda w, _: w.admit(manifest("ConfigMap", "never", w.home, w.labels)),
    "a namesake's creation": namesake,
    "an update": lambda w, stored: w.admit(stored | {"data": ONE}, operation="UPDATE", old=stored),
    "a deletion": lambda w, stored: w.admit(stored, operation="DELETE"),
}


@pytest.mark.parametrize("ask", REFUSED_LATER.values(), ids=list(REFUSED_LATER))
def test_nothing_follows_from_a_request_that_a_later_hook_refused(world, ask):
    operations = {"operations": ["CREATE", "UPDATE", "DELETE"]}
    world.publish(classic(on_maps(world, operations, generate=config_map("made", HERE))))
    assert ask(world, world.create(manifest("ConfigMap", "stored", world.home, world.labels))).effects
    world.work()
    assert Work.objects.count() == 1
    world.let_pass(60)
    world.work()
    assert (Work.objects.count(), data_of(world)) == (0, None)


@pytest.mark.parametrize("value, made", [("1", ONE), ("{{request.userInfo.username}}", None)])
def test_an_update_that_changes_nothing_is_a_trigger_unless_who_asked_matters(world, value, made):
    world.publish(classic(on_maps(world, generate=config_map("made", HERE, {"a": value}))))
    stored = world.create(manifest("ConfigMap", "stored", world.home, world.labels))
    world.admit(stored, operation="UPDATE", old=stored)
    world.work()
    assert data_of(world) == made


def test_a_target_of_a_custom_kind_is_found_in_any_version(world):
    group, names = f"{world.home}.example.com", {"kind": "Widget", "plural": "widgets"}
    schema = {"openAPIV3Schema": {"type": "object"}}
    versions = [{"name": "v1beta2", "served": True, "storage": True, "schema": schema}]
    spec = {"group": group, "scope": "Cluster", "names": names, "versions": versions}
    definition = manifest("CustomResourceDefinition", f"widgets.{group}", spec=spec)
    world.create(definition | {"apiVersion": "apiextensions.k8s.io/v1"})
    widgets = f"/apis/{group}/v1beta2/widgets"
    widget = manifest("Widget", "one") | {"apiVersion": f"{group}/v1beta2"}
    wait_until(lambda: world.plane.request("POST", widgets, widget).status == 201)
    target = {"apiVersion": f"{group}/*", "kind": "Widget"}
    patch = {"targets": [target], "patchStrategicMerge": {"metadata": {"labels": ONE}}}
    world.publish(classic(on_maps(world, mutate=patch)))
    world.trigger()
    assert (world.errors(), world.call("GET", f"{widgets}/one")["metadata"]["labels"]) == ([], ONE)


def test_a_deletion_is_a_trigger_and_the_user_is_known(world):
    data = {"by": "{{request.userInfo.username}}", "was": "{{request.oldObject.data.a}}"}
    world.publish(
        classic(on_maps(world, {"operations": ["DELETE"]}, generate=config_map("made", HERE, data)))
    )
    world.delete(trigger := world.trigger(a="1"))
    world.admit(trigger, operation="DELETE")
    world.work()
    assert data_of(world) == {"by": "ada", "was": "1"}


@pytest.mark.parametrize("key, made", [("mode", {"a": "1"}), ("never", None)])
def test_a_condition_on_a_past_value_is_judged_rightly_or_fails_and_the_log_shows_none(world, key, made):
    world.log.writer.redactor = Redactor(MaskSettings(hidden=(SecretPath("configmap", ("data", "never")),)))
    was = {"all": [{"key": f"{{{{request.oldObject.data.{key}}}}}", "operator": "Equals", "value": PLANTED}]}
    old = world.trigger(mode=PLANTED, never=PLANTED)
    world.publish(classic(on_maps(world, preconditions=was, generate=config_map("made", HERE))))
    world.admit(world.patch(old, data={"mode": "new"}), operation="UPDATE", old=old)
    world.work()
    assert (data_of(world), world.errors()) == (made, [] if made else [NEEDS_MASKED])
    assert PLANTED not in str(world.log.rows())


def test_a_failure_quotes_no_config_map_value(world):
    bad = config_map("bad", HERE) | {"data": {"metadata": {"labels": {"a": "{{request.object.data.a}}!"}}}}
    world.publish(classic(on_maps(world, generate=bad)))
    world.trigger(a=PLANTED)
    assert world.errors() == [
        f"creating configmaps {world.home}/bad: the apiserver answered 422; "
        "the details may quote a masked value, and are withheld"
    ]


def test_what_a_worker_writes_from_a_secret_is_masked_when_it_is_admitted(world):
    world.create(manifest("Secret", "db", world.home, data={"a": ENCODED}))
    world.create(manifest("ServiceAccount", "edited", world.home, {"app": "shop"}))
    read = [{"name": "s", "apiCall": {"urlPath": f"/api/v1/namespaces/{world.home}/secrets/db"}}]
    note = {"metadata": {"annotations": {"note": "{{base64_decode(s.data.a)}}"}}}
    account = {"apiVersion": "v1", "kind": "ServiceAccount", "namespace": HERE}
    making = on_maps(
        world, context=read, generate=account | {"name": "made", "synchronize": True, "data": note}
    )
    mutate = {"targets": [account | {"name": "edited"}], "patchStrategicMerge": note}
    world.publish(classic(making, on_maps(world, name="edit", context=read, mutate=mutate)))
    world.trigger()
    written = [world.get("ServiceAccount", name) for name in ("made", "edited")]
    assert [one["metadata"]["annotations"]["note"] for one in written] == [PLANTED] * 2
    assert (world.sync(), world.get("ServiceAccount", "made")) == (0, written[0])
    rows = [world.log.row(world.admit(one)) for one in written]
    assert PLANTED not in str(rows)
    assert rows[1]["request"]["object"]["metadata"]["labels"] == {"app": "shop"}


def test_a_secret_trigger_is_read_from_the_cluster_and_its_redacted_past_is_never_written(world):
    def copying(name, field):
        copy = {
            "kind": "Secret",
            "name": name,
            "namespace": HERE,
            "data": {"data": f"{{{{request.{field}.data}}}}"},
        }
        return rule(name, "Secret", world.mine, generate=copy)

    old = world.create(manifest("Secret", "s", world.home, world.labels, data={"a": "MQ=="}))
    world.publish(classic(copying("new", "object"), copying("old", "oldObject")))
    world.admit(world.patch(old, data={"a": ENCODED}), operation="UPDATE", old=old)
    world.work()
    assert (data_of(world, "new", "Secret"), data_of(world, "old", "Secret")) == ({"a": ENCODED}, None)
    assert ["is redacted" in error for error in world.errors()] == [True]


@pytest.mark.parametrize("chains, made", [(False, 1), (True, 5)])
def test_our_own_writes_start_no_loop(world, chains, made):
    generate = config_map("{{request.name}}x", HERE) | {"data": {"metadata": {"labels": world.labels}}}
    world.publish(classic(on_maps(world, generate=generate, skipBackgroundRequests=not chains)))
    name = world.trigger("x")["metadata"]["name"]
    while copy := world.get("ConfigMap", name := f"{name}x"):
        world.admit(copy, userInfo={"username": "admin"}, options={"fieldManager": "gatehouse"})
        world.work()
    assert Made.objects.count() == made


def test_naming_our_field_manager_dodges_no_rule(world):
    world.publish(making(world))
    trigger = world.create(manifest("ConfigMap", "t", world.home, world.labels))
    world.admit(trigger, options={"fieldManager": "gatehouse"})
    world.work()
    assert data_of(world) == ONE


@pytest.mark.parametrize("existing, lost", [(False, False), (True, False), (False, True)])
def test_a_reconcile_finds_existing_triggers_if_asked_and_those_whose_record_was_lost(
    world, monkeypatch, existing, lost
):
    monkeypatch.setattr(reconciling, "GRACE_SECONDS", 0)
    world.create(manifest("ConfigMap", "unseen", world.home, world.labels))
    world.publish(making(world, generateExisting=existing, synchronize=False))
    world.let_pass(60 * lost)
    assert (world.reconcile(), data_of(world)) == ((1, ONE) if existing or lost else (0, None))
    assert world.reconcile() == 0
    world.delete(world.get("ConfigMap", "unseen"))
    world.reconcile()
    assert not Link.objects.exists()


def test_each_target_is_patched_once_through_retries_and_reconciles(world, monkeypatch):
    monkeypatch.setattr(reconciling, "GRACE_SECONDS", 0)
    targets = [manifest("Secret", name, world.home) for name in "ab"]
    for target in targets:
        target["metadata"]["finalizers"] = ["example.com/first"]
        world.create(target)
    mutate = {"targets": [{"kind": "Secret", "namespace": HERE}], "patchesJson6902": APPEND}
    world.publish(classic(on_maps(world, mutate=mutate)))
    write = session.Session.write

    def beaten_to_it(self, method, place, *rest, **options):
        world.patch(targets[1], metadata={"labels": {"edited": "meanwhile"}})
        return write(self, method, place, *rest, **options)

    monkeypatch.setattr(session.Session, "write", beaten_to_it)
    world.trigger()
    assert ["409" in error for error in world.errors()] == [True]
    world.let_pass(60)
    world.work()
    assert (world.reconcile(), world.errors()) == (0, [])
    finalizers = [world.get("Secret", name)["metadata"]["finalizers"] for name in "ab"]
    assert finalizers == [["example.com/first", "example.com/trigger"]] * 2


@pytest.mark.parametrize("with_targets", [False, True])
def test_a_mutating_policy_changes_what_exists_when_it_is_published(world, with_targets):
    for kind in ("Secret", "ConfigMap"):
        world.create(manifest(kind, "old", world.home, world.labels))
    maps, secrets = (
        constraints(one, objectSelector=world.mine["selector"]) for one in ("configmaps", "secrets")
    )
    world.publish(labelling(maps, targetMatchConstraints=secrets) if with_targets else labelling(secrets))
    world.reconcile()
    seen = [world.get(kind, "old")["metadata"]["labels"].get("seen") for kind in ("Secret", "ConfigMap")]
    assert seen == ["old", None]


def test_plugins_effects(world):
    where = {"apiVersion": "v1", "resource": "configmaps", "namespace": world.home}
    create = where | {"kind": "create", "object": manifest("ConfigMap", "made", data=ONE)}
    patch = where | {"kind": "patch", "name": "made", "patch": {"data": {"b": "2"}}}
    outcome = Outcome(Status.PASS, effects=(create, create, patch, {"kind": "crate"}))
    world.log.add(rules=rig.release(rig.step("plugin", lambda *_: outcome)))
    world.log.flush()
    world.work()
    assert data_of(world) == {"a": "1", "b": "2"}
    assert world.errors() == ["there is no effect of the kind 'crate'; did you mean 'create'?"]


def test_writes_are_spaced(world, monkeypatch):
    monkeypatch.setenv("GATEHOUSE_WRITE_RATE", "4")
    waits = []
    monkeypatch.setattr(session, "time", SimpleNamespace(monotonic=lambda: 0.0, sleep=waits.append))
    loop = {"list": "['a', 'b', 'c']", **config_map("{{element}}", HERE)}
    world.publish(classic(on_maps(world, generate={"foreach": [loop]})))
    world.trigger()
    assert waits == [0, 0.25, 0.25]


def log_in(client, role, *namespaces):
    user = User.objects.create(username="-".join((role, *namespaces)), is_staff=True)
    Profile.objects.create(user=user, role=role, namespaces=list(namespaces))
    client.force_login(user, "django.contrib.auth.backends.ModelBackend")


def test_a_limited_user_learns_of_no_other_namespace_from_a_failure(world, client):
    world.create(manifest("ConfigMap", "in-the-way", world.home))
    loops = [
        config_map(name, namespace) | {"list": "`[1]`"}
        for name, namespace in (("in-the-way", HERE), ("their-map", "their-namespace"))
    ]
    world.publish(classic(on_maps(world, generate={"synchronize": True, "foreach": loops})))
    world.trigger()
    pages = ("/admin/generation/work/", f"/admin/generation/work/{Work.objects.get().pk}/change/")
    for namespaces in ((), (world.home,)):
        log_in(client, "viewer", *namespaces)
        for text in (client.get(page).text for page in pages):
            assert ("in-the-way" in text, "their-" in text) == (True, not namespaces)
        assert ("in-the-way" in client.get(f"{pages[0]}?q=their-map").text) == (not namespaces)
    assert client.get(f"{pages[0]}?error__contains=their-map").status_code == 400


def test_retries_end_and_the_failure_shows_to_its_namespace(world, client):
    world.publish(making(world, namespace=f"{world.home}-late", synchronize=False))
    world.trigger()
    for _ in range(queue_runner.MAX_ATTEMPTS + 2):
        world.let_pass(300)
        world.work()
    work = Work.objects.get()
    assert (work.attempts, work.due_at) == (queue_runner.MAX_ATTEMPTS, None)
    world.create(manifest("Namespace", f"{world.home}-late"))
    for role, namespace, sees in (
        ("author", "other", False),
        ("viewer", world.home, True),
        ("author", world.home, True),
    ):
        assert Work.objects.get().due_at is None
        log_in(client, role, namespace)
        assert ("Given up" in client.get("/admin/generation/work/").text) is sees
        client.post("/admin/generation/work/", {"action": "retry", "_selected_action": work.pk})
    world.work()
    assert not Work.objects.exists()


def test_missing_permissions_are_known_before_any_request(control_plane):
    release = release_of(classic(rule(generate=clone("base", synchronize=True))))
    (lack,) = lacking(release, Connection(control_plane.dev_kubeconfig))
    assert set(map(str, lack.permissions)) == {
        "get namespaces",
        "get secrets in base",
        *(f"{verb} secrets" for verb in ("get", "create", "update", "delete")),
    }
