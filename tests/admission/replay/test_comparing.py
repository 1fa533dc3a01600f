import json

import pytest

from admission.base.errors import LookupFailed
from admission.cluster.queries import Get, HttpCall, Write
from admission.replay.content import Contested, carry_over
from admission.replay.live import LiveLookups
from admission.replay.tally import MAX_GROUPS, OTHERS, Tally
from admission.spool.settings import MaskSettings, SecretPath
from admission.values import with_value
from portal.config import config
from tests.admission.replay.policies import (
    adds,
    cel,
    checks,
    denies,
    frozen,
    kyverno,
    replica,
    requires,
    secret,
)
from tests.admission.replay.recording import Recording, counts, with_sidecar
from tests.support.engine import Answers, chain, pod

BARE, LABELLED = pod("bare"), pod("labelled", labels={"team": "shop"})
FLAGS = Get("v1", "configmaps", "ops", "flags")
BROKEN = kyverno("broken", mutate={"patchStrategicMerge": {"a": "{{ request.object.b }}"}})
RANDOM = adds("token", "{{ random('[a-z]{12}') }}")
LIFT = {
    "apiVersion": "gatehouse.dev/v1",
    "kind": "Exception",
    "metadata": {"name": "lift"},
    "spec": {
        "reason": "old",
        "owner": "ops",
        "ends": "2099-01-01",
        "lifts": [{"step": "require-team"}],
        "objects": {"names": ["bare"]},
    },
}
FIRST, SECOND = adds(name="a", value="one", always=True), adds(name="b", value="two", always=True)


def flags(value="no"):
    return Answers({FLAGS: {"kind": "ConfigMap", "data": {"frozen": value}, "metadata": {}}})


@pytest.fixture(autouse=True)
def _flags_are_no_secret(monkeypatch):
    monkeypatch.setenv("GATEHOUSE_LOG_SHOW", "ConfigMap:/data/frozen")


CASES = {  # name: (current release, draft, what changes of BARE and LABELLED)
    "the same release": ([adds(), requires(), RANDOM, frozen()], [adds(), requires(), RANDOM, frozen()], {}),
    "only a message differs": (
        [RANDOM, requires(), frozen()],
        [RANDOM, requires(message="a"), frozen(message="b")],
        {},
    ),
    "a new validator": ([], [requires()], {"newly_denied": 1}),
    "a validator removed": ([requires()], [], {"newly_allowed": 1}),
    "a validator with the mutator that satisfies it": ([], [adds(), requires()], {"patch_changed": 1}),
    "a mutator removed that a validator relies on": ([adds(), requires()], [requires()], {"newly_denied": 1}),
    "a mutator added that satisfies a validator": ([requires()], [adds(), requires()], {"newly_allowed": 1}),
    "a mutator's value": ([adds()], [adds(value="other")], {"patch_changed": 1}),
    "a mutator that changes nothing, beside a random one": (
        [RANDOM],
        [RANDOM, adds(match={"names": ["db"]})],
        {},
    ),
    "the order of mutators": (
        [FIRST, SECOND],
        [FIRST, SECOND, chain({"policy": "b"}, {"policy": "a"})],
        {"patch_changed": 2},
    ),
    "denied either way": ([requires()], [requires("owner")], {"newly_denied": 1}),
    "a denial in the mutating call ends": ([BROKEN, requires()], [requires()], {"newly_allowed": 1}),
    "audit": ([], [requires(action="Audit")], {"newly_flagged": 1}),
    "from audit to enforce": ([requires(action="Audit")], [requires()], {"newly_denied": 1}),
    "a mutator in warn": ([], [adds(), chain({"policy": "add-team", "mode": "warn"})], {"newly_flagged": 1}),
    "an exception": ([requires()], [requires(), LIFT], {"newly_allowed": 1}),
    "a plugin's config": (
        [chain({"plugin": "PodSecurity"})],
        [chain({"plugin": "PodSecurity", "config": {"defaults": {"enforce": "restricted"}}})],
        {"newly_denied": 2},
    ),
    "a fact that another step recorded": ([frozen()], [frozen(), frozen("again")], {}),
    "a fact that was not recorded": ([], [frozen()], {"unknown": 2}),
    "the same in a mutator": (
        [],
        [adds(value="{{ flags.data.frozen }}", context=frozen()["spec"]["rules"][0]["context"])],
        {"unknown": 2},
    ),
    "a default does not hide it": (
        [],
        [
            denies(
                "d",
                "{{ n }}",
                1,
                context=[{"name": "n", "apiCall": {"urlPath": "/api/v1/nodes", "default": 0}}],
            )
        ],
        {"unknown": 2},
    ),
    "another rule settles the verdict": ([], [frozen(), requires()], {"newly_denied": 1, "unknown": 1}),
    "it was denied already": ([requires()], [frozen(), requires()], {"unknown": 1}),
    "the decision's own time": (
        [],
        [denies("t", "{{ time_now_utc() }}", "2027-01-15T08:00:00Z")],
        {"newly_denied": 2},
    ),
    "the user": ([], [denies("u", "{{ request.userInfo.username }}", "dev")], {"newly_denied": 2}),
    "the user's extra, which is dropped": (
        [],
        [denies("x", "{{ request.userInfo.extra.scopes[0] || '' }}", "all")],
        {"unknown": 2},
    ),
}


@pytest.mark.parametrize("other_webhook", [None, with_sidecar], ids=["alone", "reinvoked"])
@pytest.mark.parametrize("current, draft, changes", CASES.values(), ids=list(CASES))
def test_a_draft_beside_the_current_release(current, draft, changes, other_webhook):
    recording = Recording(*current, cluster=flags()).send(BARE, LABELLED, other_webhook=other_webhook)
    assert counts(recording.replay(*draft)) == {"total": 2, **changes}


@pytest.mark.parametrize("phase", ["mutate", "validate"])
def test_a_lone_call_goes_through_both_phases(phase):
    recording = Recording()
    getattr(recording, phase)(replica())
    named = checks("named", {"metadata": {"name": "web-?????"}})
    assert counts(recording.replay(requires())) == {"total": 1, "newly_denied": 1}
    assert counts(recording.replay(adds(), requires(), named)) == {"total": 1, "patch_changed": 1}


def test_traffic_of_an_older_release_is_judged_by_the_current_one():
    recording = Recording().send(BARE, LABELLED)
    current = [adds(), frozen()]
    assert counts(recording.replay(*current, current=current)) == {"total": 2}
    assert counts(recording.replay(*current, requires(), current=current)) == {"total": 2}
    assert counts(recording.replay(*current, requires(value="shop"), current=current)) == {
        "total": 2,
        "unknown": 1,
    }


def test_validators_see_what_another_webhook_added():
    recording = Recording(adds())
    recording.validate(with_sidecar(recording.mutate(BARE).object))
    only_nginx = checks("images", {"spec": {"containers": [{"image": "nginx:*"}]}})
    assert counts(recording.replay(adds(value="other"), only_nginx)) == {"total": 1, "newly_denied": 1}


def test_a_field_that_another_webhook_sets_too_is_unknown():
    recording = Recording()
    recording.validate(with_value(recording.mutate(BARE).object, ("metadata", "labels"), {"team": "theirs"}))
    [example] = recording.replay(adds(), requires())["examples"]["unknown"]
    assert example["rules"][0]["message"] == "the apiserver or another webhook also sets metadata.labels.team"


def test_an_ambiguous_pair_is_unknown_only_if_a_mutator_changes():
    recording = Recording(adds())
    for decision in [recording.mutate(replica()), recording.mutate(replica(labels={"team": "none"}))]:
        recording.validate(decision.object)
    assert counts(recording.replay(adds(), requires("owner"))) == {"total": 2, "newly_denied": 2}
    assert counts(recording.replay(requires())) == {"total": 2, "unknown": 2}


def test_an_unchanged_mutator_keeps_its_result_where_it_cannot_run_again():
    scopes = adds("scope", "{{ request.userInfo.extra.scopes[0] }}", name="a")
    recording = Recording(scopes).send(BARE)
    assert counts(recording.replay(scopes, adds(), requires("scope", "all"))) == {
        "total": 1,
        "patch_changed": 1,
    }


def on_secrets(pattern):
    return checks("pattern", pattern, kinds=["Secret"])


def secret_is(key, value):
    return denies("deny", "{{ " + key + " }}", value, ["Secret"])


SECRETS = {  # name: (the draft's policy, its effect)
    "a label": (requires(kinds=["Secret"]), "newly_denied"),
    "the type": (cel("object.type == 'Opaque'"), None),
    "whether a key is there": (cel("!has(object.data.password)"), "newly_denied"),
    "the keys": (cel("object.data.all(key, key.startsWith('pass'))"), None),
    "the number of keys": (secret_is("length(request.object.data)", 1), "newly_denied"),
    "a key that is forbidden": (on_secrets({"data": {"X(token)": "null"}}), None),
    "a value behind a condition": (cel("object.type == 'Opaque' || object.data.password == ''"), "unknown"),
    "a value is set": (
        kyverno("set", ["Secret"], mutate={"patchStrategicMerge": {"data": {"password": "eA=="}}}),
        "unknown",
    ),
    "a key is added": (
        kyverno("set", ["Secret"], mutate={"patchStrategicMerge": {"data": {"more": "eA=="}}}),
        "patch_changed",
    ),
    "a label is added": (adds(kinds=["Secret"]), "patch_changed"),
    "a pattern on the value": (on_secrets({"data": {"password": "aH*"}}), "unknown"),
    "a negated pattern": (on_secrets({"data": {"password": "!aH*"}}), "unknown"),
    "a comparison": (cel("object.data.password != 'aHVudGVyMg=='"), "unknown"),
    "its size": (cel("size(object.data.password) > 11"), "unknown"),
    "all values": (cel("object.data.all(key, value, value.startsWith('aH'))"), "unknown"),
    "an error that is absorbed": (
        cel("object.data.password.matches('^aH') && object.type == 'Opaque'"),
        "unknown",
    ),
    "the whole map": (cel("object.data == {'password': 'aHVudGVyMg=='}"), "unknown"),
    "a condition": (secret_is("request.object.data.password", "aHVudGVyMg=="), "unknown"),
    "a condition's value": (
        denies("d", "aHVudGVyMg==", "{{ request.object.data.password }}", ["Secret"]),
        "unknown",
    ),
    "inside a text": (denies("d", "a {{ request.object.data.password }}", "a b", ["Secret"]), "unknown"),
    "in a list": (cel("'aHVudGVyMg==' in [object.data.password]"), "unknown"),
    "decoding": (secret_is("base64_decode(request.object.data.password)", "hunter2"), "unknown"),
    "a projection": (secret_is("contains(values(request.object.data), 'aHVudGVyMg==')", True), "unknown"),
    "as JSON": (secret_is("contains(to_string(request.object), 'aHVu')", True), "unknown"),
    "a copy": (adds(value="{{ request.object.data.password }}", kinds=["Secret"]), "unknown"),
}


@pytest.mark.parametrize("policy, effect", SECRETS.values(), ids=list(SECRETS))
def test_a_secret_is_unknown_only_to_a_rule_that_reads_a_value(policy, effect, caplog):
    assert counts(Recording().send(secret()).replay(policy)) == {"total": 1} | ({effect: 1} if effect else {})
    assert not caplog.records


def test_an_unchanged_step_that_reads_a_secret_keeps_its_result():
    reader = on_secrets({"data": {"password": "aH*"}})
    recording = Recording(reader).send(secret())
    assert counts(recording.replay(reader, requires(kinds=["Secret"]))) == {"total": 1, "newly_denied": 1}


def test_an_object_that_was_redacted_whole_is_unknown_only_to_a_change():
    labeller = adds(value="{{ request.object.data.password }}", kinds=["Secret"])
    recording = Recording(labeller).send(secret())
    assert counts(recording.replay(labeller, requires())) == {"total": 1}
    assert counts(recording.replay(labeller, requires(kinds=["Secret"]))) == {"total": 1, "unknown": 1}


EVERYWHERE = adds(kinds=["*"])
BESIDE_A_LABELLER = {  # name: (draft, what changes of a Secret)
    "nothing": ([EVERYWHERE, requires(kinds=["Secret"])], {}),
    "another label": ([EVERYWHERE, requires("app", kinds=["Secret"])], {"newly_denied": 1}),
    "the labeller goes": ([requires(kinds=["Secret"])], {"newly_denied": 1}),
    "the labeller changes": ([adds(value="other", kinds=["*"])], {"patch_changed": 1}),
    "a value": ([EVERYWHERE, on_secrets({"data": {"password": "aH*"}})], {"unknown": 1}),
}


@pytest.mark.parametrize("draft, changes", BESIDE_A_LABELLER.values(), ids=list(BESIDE_A_LABELLER))
def test_a_mutator_that_labels_every_kind_does_not_hide_secrets(draft, changes):
    recording = Recording(EVERYWHERE, requires(kinds=["Secret"])).send(secret())
    assert counts(recording.replay(*draft)) == {"total": 1} | changes


def test_a_configured_path_may_hide_a_map_and_a_patch():
    recording = Recording(
        adds(), requires(), redact=MaskSettings((SecretPath("pod", ("spec", "nodeSelector")),))
    )
    recording.send(pod(spec={"nodeSelector": {"zone": "a"}}))
    reader = denies("zone", "{{ request.object.spec.nodeSelector.zone || '' }}", "a")
    assert counts(recording.replay(adds(), requires(), reader)) == {"total": 1, "unknown": 1}
    assert counts(recording.replay(requires())) == {"total": 1, "newly_denied": 1}


def with_password(name="web"):
    env = [{"name": "MODE", "value": "fast"}, {"name": "DB_PASSWORD", "value": "hunter2"}]
    return pod(name, spec={"containers": [{"name": "app", "image": "nginx:1.27", "env": env}]})


def inserting(path, value, name="insert"):
    return kyverno(
        name, mutate={"patchesJson6902": json.dumps([{"op": "add", "path": path, "value": value}])}
    )


MOVERS = {
    "none": [],
    "a container in front": [inserting("/spec/containers/0", {"name": "proxy", "image": "envoy:1"})],
    "a variable in front": [inserting("/spec/containers/0/env/0", {"name": "ZONE", "value": "a"})],
    "a merge": [
        kyverno(
            "merge",
            mutate={
                "patchStrategicMerge": {
                    "spec": {"containers": [{"(name)": "*", "env": [{"name": "ZONE", "value": "a"}]}]}
                }
            },
        )
    ],
}
BESIDE_A_PASSWORD = {  # name: (what the draft adds, its effect)
    "a label": (requires(), "newly_denied"),
    "the images": (checks("images", {"spec": {"containers": [{"image": "redis:*"}]}}), "newly_denied"),
    "the variables' names": (
        cel("object.spec.containers.all(c, !has(c.env) || c.env.all(e, e.name != 'MODE'))", "pods"),
        "newly_denied",
    ),
    "a plugin": (
        chain({"plugin": "PodSecurity", "config": {"defaults": {"enforce": "restricted"}}}),
        "newly_denied",
    ),
    "another mutator": (adds(), "patch_changed"),
    "the values": (
        cel("object.spec.containers.all(c, !has(c.env) || c.env.all(e, e.value != 'hunter2'))", "pods"),
        "unknown",
    ),
}


@pytest.mark.parametrize("was_live", [True, False], ids=["live", "drafted"])
@pytest.mark.parametrize("movers", MOVERS.values(), ids=list(MOVERS))
@pytest.mark.parametrize("added, effect", BESIDE_A_PASSWORD.values(), ids=list(BESIDE_A_PASSWORD))
def test_a_masked_variable_is_unknown_only_to_a_rule_that_reads_it(added, effect, movers, was_live):
    summary = (
        Recording(*(movers if was_live else ()))
        .send(with_password())
        .replay(*movers, added, live=Answers(namespaces={"shop": {}}))
    )
    assert counts(summary) == {"total": 1, effect: 1}
    assert "hunter2" not in json.dumps(summary)


def test_a_scale_is_judged_on_its_object_although_that_has_a_masked_value():
    def scale(replicas):
        metadata = {"name": "web", "namespace": "shop", "resourceVersion": "7"}
        return {
            "apiVersion": "autoscaling/v1",
            "kind": "Scale",
            "metadata": metadata,
            "spec": {"replicas": replicas},
        }

    def at_most(most, **template):
        spec = {"replicas": f"<={most}", **({"template": template} if template else {})}
        return checks("few", {"metadata": {"labels": {"team": "a"}}, "spec": spec}, kinds=["Deployment"])

    metadata = {"name": "web", "namespace": "shop", "labels": {"team": "a"}}
    spec = {"replicas": 1, "template": {"spec": with_password()["spec"]}}
    parent = {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": spec}
    recording = Recording(at_most(9), cluster=Answers({Get("apps/v1", "deployments", "shop", "web"): parent}))
    resource = {"group": "apps", "version": "v1", "resource": "deployments"}
    for replicas in (2, 5):
        request = {"operation": "UPDATE", "old": scale(1), "resource": resource, "subResource": "scale"}
        recording.send(scale(replicas), **request)
    assert counts(recording.replay(at_most(3))) == {"total": 2, "newly_denied": 1}
    reading = at_most(3, spec={"containers": [{"env": [{"value": "!hunter2"}]}]})
    assert counts(recording.replay(reading)) == {"total": 2, "unknown": 2}


def test_an_exception_that_reads_a_masked_value_leaves_its_step_unknown():
    conditions = {"all": [{"key": "{{ request.object.data.password }}", "operator": "Equals", "value": "a"}]}
    spec = {
        "exceptions": [{"policyName": "require-team", "ruleNames": ["*"]}],
        "match": {"any": [{"resources": {"kinds": ["Secret"]}}]},
        "conditions": conditions,
    }
    metadata = {"name": "lift", "namespace": "shop"}
    lift = {"apiVersion": "kyverno.io/v2", "kind": "PolicyException", "metadata": metadata, "spec": spec}
    policy = requires(kinds=["Secret"])
    assert counts(Recording(policy).send(secret()).replay(policy, lift)) == {"total": 1, "unknown": 1}


def test_a_recorded_lookup_with_a_masked_value_is_unknown_to_a_new_rule(monkeypatch):
    monkeypatch.delenv("GATEHOUSE_LOG_SHOW")
    recording = Recording(frozen(), cluster=flags()).send(BARE)
    assert counts(recording.replay(frozen(), requires())) == {"total": 1, "newly_denied": 1}
    assert counts(recording.replay(frozen("again"), live=flags())) == {"total": 1, "unknown": 1}


def test_live_lookups_fill_in_only_what_was_not_recorded():
    now = flags("yes")
    assert counts(Recording().send(BARE, LABELLED).replay(frozen(), live=now)) == {
        "total": 2,
        "newly_denied": 2,
    }
    assert now.asked == [FLAGS]
    assert counts(Recording(frozen(), cluster=flags()).send(BARE).replay(frozen("again"), live=now)) == {
        "total": 1
    }
    down = Answers({FLAGS: LookupFailed("down")})
    assert counts(Recording().send(BARE).replay(frozen(), live=down)) == {"total": 1, "unknown": 1}


@pytest.mark.parametrize(
    "query", [Write("v1", "namespaces", "", "a", "{}"), HttpCall("https://a.test", "POST")]
)
def test_nothing_that_could_have_a_side_effect_is_asked(query):
    cluster = Answers()
    assert (str(LiveLookups(cluster, config.masks).ask(query)), cluster.asked) == (
        "it could have a side effect",
        [],
    )


def test_a_secret_that_is_looked_up_stays_out_of_the_result():
    class Vault(Answers):
        def answer(self, query, deadline):
            return {"data": {"password": "hunter2"}}

    context = [{"name": "s", "apiCall": {"urlPath": "/api/v1/namespaces/shop/secrets/db"}}]
    copier = adds(value="{{ s.data.password }}", context=context)
    quoter = requires(value="shop", message="{{ request.object.metadata.labels.team }}")
    summary = Recording().send(BARE).replay(copier, quoter, live=Vault())
    assert counts(summary) == {"total": 1, "unknown": 1}
    assert "hunter2" not in json.dumps(summary)


def test_groups_and_an_example():
    recording = Recording(adds(), requires()).send(BARE, pod(namespace="batch"), LABELLED)
    summary = recording.replay(requires())
    denied = {
        key: {name: row["newly_denied"] for name, row in summary[key].items()}
        for key in summary
        if key.startswith("by_")
    }
    assert denied == {
        "by_namespace": {"batch": 1, "shop": 1},
        "by_user": {"dev": 2},
        "by_rule": {"require-team/r": 2},
    }
    example = summary["examples"]["newly_denied"][0]
    assert (example["decision"], example["name"]) == (recording.decisions[1].id, "bare")
    assert [line for line in example["diff"] if line[0] in "+-"] == ["-  labels:", "-    team: none"]


def test_a_tally_stays_bounded():
    tally = Tally()
    for number in range(MAX_GROUPS + 5):
        tally.add(Tally().to_json() | {"by_user": {str(number): {"unknown": 1}}})
    users = tally.summary()["by_user"]
    assert (len(users), users[OTHERS]["unknown"]) == (MAX_GROUPS + 1, 5)


def named(*names):
    return [{"name": name} for name in names]


MERGES = {  # name: (recorded output, replayed output, what the next call saw, what it would have seen)
    "both add keys": ({}, {"m": {"a": 1}}, {"m": {"b": 2}}, {"m": {"a": 1, "b": 2}}),
    "we no longer add the map": ({"m": {"a": 1}}, {}, {"m": {"a": 1, "b": 2}}, {"m": {"b": 2}}),
    "both add items": (named("a"), named("a", "b"), named("c", "a"), named("c", "a", "b")),
    "our item, with its defaults, goes": (
        named("a", "b"),
        named("a"),
        [{"name": "a"}, {"name": "b", "x": 1}],
        named("a"),
    ),
    "plain items": (["a"], ["a", "b"], ["a", "c"], ["a", "c", "b"]),
    "both set a value": ({"a": 1}, {"a": 2}, {"a": 3}, Contested),
}


@pytest.mark.parametrize("recorded, replayed, later, expected", MERGES.values(), ids=list(MERGES))
def test_carrying_a_change_over(recorded, replayed, later, expected):
    if expected is Contested:
        with pytest.raises(Contested):
            carry_over(recorded, replayed, later)
    else:
        assert carry_over(recorded, replayed, later) == expected
