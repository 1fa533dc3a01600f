"""Guarantee 13, place by place. Steps reshape the marker, so that searching for it could not pass."""

import base64

import orjson
import pytest

from admission.base.errors import LookupFailed
from admission.base.limits import Deadline
from admission.cluster.queries import ApiCall, Get, HttpCall, ListObjects, Read
from admission.cluster.recorded import RecordedCluster
from admission.kube.read_paths import NOTHING, in_objects
from admission.kube.review import Phase
from admission.rule import PASS, Mode, Outcome, Status, Violation, failed, skipped
from admission.spool.masking import MASK
from admission.targets import Target
from tests.portal.generation.policies import classic, rule
from tests.portal.log.rig import changed, release, step
from tests.support.engine import Answers, pod, release_of

MARKER = "m4rk3rv4lu3"
ENCODED = base64.b64encode(MARKER.encode()).decode()
FORMS = (MARKER, ENCODED, MARKER[::-1], ENCODED[::-1])
LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
READS_SECRETS = frozenset({Read("v1", "secrets")})
DB = Get("v1", "secrets", "shop", "db")
NOTE = ("metadata", "annotations", "note")


def thing(kind, annotations=None, **fields):
    metadata = {"name": "db", "namespace": "shop", "labels": {"app": "db"}, "annotations": annotations or {}}
    return {"apiVersion": "v1", "kind": kind, "metadata": metadata, **fields}


SECRET = thing("Secret", data={"password": ENCODED})


class Echo(Answers):
    """Knows the Secret, and repeats any other question in its answer."""

    def answer(self, query, deadline):
        if query.reads_secret:
            return SECRET
        if type(query) is ApiCall:
            raise LookupFailed(f"nothing at {query.path}")
        return {"asked": query.key} if type(query) in (Get, HttpCall) else super().answer(query, deadline)


def password(door):
    return base64.b64decode(door.ask(DB)["data"]["password"]).decode()[::-1]


def quote(review, door):
    text = orjson.dumps([review.object, review.old_object]).decode()[::-1]
    return Outcome(Status.FAIL, (Violation(text, text, text),), text, None, (text,), {"key": text})


def clean_row(log, decision):
    """The decision's row, once neither the spool nor the row has been found to hold the marker."""
    spooled = b"".join(path.read_bytes() for path in log.segments()).decode()
    row = log.row(decision)
    assert decision.id in spooled
    assert [form for form in FORMS if form in spooled + str(row)] == []
    return row


OBJECTS = {  # name: (object, the paths that are redacted)
    "data": (SECRET, [["data", "password"]]),
    "stringData": (thing("Secret", stringData={"a": MARKER, "b": ""}), [["stringData", "a"], ["stringData", "b"]]),
    "data of the wrong type": (thing("Secret", data=MARKER), [["data"]]),
    "last applied": (thing("Secret", {LAST_APPLIED: MARKER, "helm.sh/hook": "a"}), [["metadata", "annotations", LAST_APPLIED]]),
    "kapp's copy": (thing("Secret", {"kapp.k14s.io/original": MARKER}), [["metadata", "annotations", "kapp.k14s.io/original"]]),
    "an operator's copy": (thing("Secret", {"example.com/was": ENCODED[::-1]}), [["metadata", "annotations", "example.com/was"]]),
    "a ConfigMap": (thing("ConfigMap", data={"a": MARKER}, binaryData={"b": ENCODED}), [["data", "a"], ["binaryData", "b"]]),
    "a variable": (pod(spec={"containers": [{"env": [{"name": "DB_PASSWORD", "value": MARKER}]}]}), [["spec", "containers", 0, "env", 0, "value"]]),
    "a list of Secrets": (thing("SecretList", items=[{"data": {"a": ENCODED}}]), [["items"]]),
    "a List": (thing("List", items=[SECRET]), [["items"]]),
    "TokenRequest": (thing("TokenRequest", status={"token": MARKER}), [["status", "token"]]),
    "TokenReview": (thing("TokenReview", spec={"token": MARKER}), [["spec", "token"]]),
    "a configured key": (thing("Widget", data={"db-pin": MARKER, "port": "1"}), [["data", "db-pin"]]),
    "a configured list": (pod(spec={"containers": [{"args": [MARKER]}]}), [["spec", "containers", 0, "args", 0]]),
    "a configured path that only the copy has": (
        thing("Widget", {LAST_APPLIED: f'{{"data":{{"pin":"{MARKER}"}}}}'}),
        [["metadata", "annotations", LAST_APPLIED]],
    ),
}  # fmt: skip


@pytest.fixture
def log(new_log):
    return new_log(LOG_REDACT="widget:/data/*pin, /spec/containers/*/args/*")


@pytest.mark.parametrize("obj, paths", OBJECTS.values(), ids=list(OBJECTS))
def test_in_the_object(log, obj, paths):
    before = orjson.dumps(obj)
    row = clean_row(log, log.add(obj, release(step("quote", quote)), operation="UPDATE"))
    assert row["redacted"] == [[field, *path] for field in ("object", "oldObject") for path in paths]
    assert row["request"]["object"]["metadata"]["name"] == obj["metadata"]["name"]
    assert (row["message"], row["results"][0]["redacted"]) == ("[quote/rule] {{ unexpanded }}", True)
    assert orjson.dumps(obj) == before


def test_an_object_with_no_configured_path_is_left_alone(log):
    manifest = pod(annotations={LAST_APPLIED: '{"spec":{"containers":[]}}'})
    row = log.row(log.add(manifest))
    assert (row["redacted"], row["request"]["object"]) == ([], manifest)


def test_a_secret_under_another_kind_s_name(log):
    kind = {"group": "", "version": "v1", "kind": "Pod"}
    assert clean_row(log, log.add(SECRET, kind=kind))["redacted"] == [["object", "data", "password"]]


def test_user_extra(log):
    row = clean_row(log, log.add(userInfo={"username": "dev", "extra": {"token": [MARKER]}}))
    assert (row["request"]["userInfo"], row["redacted"]) == ({"username": "dev"}, [["userInfo", "extra"]])


def crash(review, door):
    raise ValueError(password(door))


def ask_twice(review, door):
    door.ask(Get("v1", "configmaps", "shop", password(door)))
    door.ask(ApiCall(f"/api/v1/{password(door)}"))


READERS = {
    "a message": lambda review, door: failed(Violation(password(door))),
    "a note": lambda review, door: skipped(password(door)),
    "a warning": lambda review, door: Outcome(Status.PASS, warnings=(password(door),)),
    "a crash": crash,
    "a list": lambda review, door: failed(Violation(str(door.ask(ListObjects("v1", "secrets"))))),
    "a token": lambda review, door: skipped(str(door.ask(ApiCall("/api/v1/namespaces/a/serviceaccounts/b/token", "POST")))),
    "a call": lambda review, door: door.ask(HttpCall(f"https://a/{password(door)}", body=password(door))) and PASS,
    "a lookup and its error": ask_twice,
}  # fmt: skip


@pytest.mark.parametrize("evaluate", READERS.values(), ids=list(READERS))
def test_in_a_step_that_read_one(log, evaluate):
    rules = release(step("reader", evaluate), step("other", lambda *_: failed(Violation("plain"))))
    row = clean_row(log, log.add(rules=rules, cluster=Echo()))
    assert list(row["facts"].values()) == [{"redacted": True}]
    assert (row["results"][1]["message"], row["redacted"]) == ("plain", [])


def test_a_header_is_hidden_and_still_found_on_replay(log):
    call = HttpCall("https://inventory/", headers=(("Authorization", f"Bearer {MARKER}"),))
    rules = release(step("caller", lambda review, door: door.ask(call) and PASS))
    row = clean_row(log, log.add(rules=rules, cluster=Answers({call: {"status": 200}})))
    assert RecordedCluster(row["facts"]).answer(call, Deadline()) == {"status": 200}


@pytest.mark.parametrize("wrap", [lambda o: o, lambda o: [o], lambda o: {"kind": "WidgetList", "items": [{"data": o["data"]}]}])  # fmt: skip
def test_a_configured_path_in_a_lookup(log, wrap):
    query = Get("v1", "widgets", "shop", "db")
    rules = release(step("reader", lambda review, door: failed(Violation(str(door.ask(query))))))
    cluster = Answers({query: wrap(thing("Widget", data={"pin": MARKER}))})
    rest = wrap(thing("Widget", data={"pin": MASK}))
    assert clean_row(log, log.add(rules=rules, cluster=cluster))["facts"] == {
        query.key: {"redacted": True, "rest": rest}
    }


def copy_in(review, door):
    return changed(review, NOTE, password(door))


def copy_on(review, door):
    return changed(
        review, ("metadata", "labels"), {"again": review.object["metadata"]["annotations"]["note"]}
    )


COPIER = step("copier", copy_in, Phase.MUTATE, (Target(kind="Pod", operations=frozenset({"CREATE"}), namespaces=("shop",)),), reads=READS_SECRETS)  # fmt: skip


def test_in_patches(log):
    rules = release(COPIER, step("second", copy_on, Phase.MUTATE))
    row = clean_row(log, log.add(rules=rules, phase=Phase.MUTATE, cluster=Echo()))
    paths = [{"op": "add", "path": "/metadata/annotations"}, {"op": "add", "path": "/metadata/labels"}]
    assert (row["patch"], row["patch_redacted"]) == (paths, True)
    assert [result["patch"] for result in row["results"]] == [paths[:1], paths[1:]]


LATER_CALLS = {
    "the validating call": {},
    "a reinvocation": {"phase": Phase.MUTATE, "cluster": Echo()},
    "an update": {"operation": "UPDATE"},
    "a status update": {"operation": "UPDATE", "subResource": "status"},
    "a deletion": {"operation": "DELETE"},
}


@pytest.mark.parametrize("call", LATER_CALLS.values(), ids=list(LATER_CALLS))
def test_what_a_mutator_wrote_in_a_call_that_this_replica_never_saw(log, call):
    mutated = pod(annotations={"note": MARKER[::-1]})
    row = clean_row(log, log.add(mutated, release(COPIER, step("quote", quote)), **call))
    assert row["redacted"] == [[field] for field in ("object", "oldObject") if row["request"][field]]
    assert (row["kind"], row["namespace"], row["name"]) == ("Pod", "shop", "web")


def test_other_namespaces_and_kinds_keep_their_objects(log):
    for manifest in (pod(namespace="other"), thing("Service")):
        assert log.row(log.add(manifest, release(COPIER)))["request"]["object"] == manifest


def test_a_mutator_in_audit_mode_writes_nothing(log):
    rules = release(step("copier", copy_in, Phase.MUTATE, mode=Mode.AUDIT, reads=READS_SECRETS))
    row = clean_row(log, log.add(rules=rules, phase=Phase.MUTATE, cluster=Echo()))
    assert (row["result"], row["request"]["object"]) == ("audited", pod())


def test_a_mutator_of_secrets(log):
    def move(review, door):
        door.random(8)
        return changed(review, NOTE, review.object["data"]["password"][::-1])

    rules = release(step("mover", move, Phase.MUTATE))
    first = log.add(SECRET, rules, Phase.MUTATE)
    assert clean_row(log, first)["facts"] == {}  # the seed would give a generated password away
    assert ENCODED[::-1] in str(first.object)
    assert clean_row(log, log.add(first.object, rules))["redacted"] == [["object"]]


def test_a_mutator_that_fills_a_configured_path(log):
    rules = release(step("filler", lambda review, _: changed(review, ("data", "pin"), MARKER), Phase.MUTATE))
    row = clean_row(log, log.add(thing("Widget"), rules, Phase.MUTATE))
    assert row["patch"] == [{"op": "add", "path": "/data", "value": {"pin": MASK}}]
    assert row["patch_redacted"]


APP = {
    "name": "app",
    "image": "a",
    "env": [{"name": "DB_PASSWORD", "value": MARKER}, {"name": "A", "value": "b"}],
}
WITH_PASSWORD = pod(spec={"containers": [APP]})
SETTINGS = Get("v1", "configmaps", "shop", "db")
LOOKUP = [{"name": "map", "configMap": {"name": "db", "namespace": "shop"}}]


def policy(*rules):
    return release_of(classic(*(rule(f"r{i}", "Pod", **fields) for i, fields in enumerate(rules))))


def says(message, **fields):
    return {"validate": {"failureAction": "Enforce", "message": message, "deny": {}}, **fields}


def test_only_a_rule_that_reads_a_masked_value_loses_its_message(log):
    password = "{{ request.object.spec.containers[0].env[0].value }}"
    rules = policy(
        says("{{ request.object.spec.containers[0].image }} is old"),
        says(password),
        says("{{ map.data.a }}", context=LOOKUP),
        says("{{ request.object.metadata.name }}"),
    )
    cluster = Answers({SETTINGS: thing("ConfigMap", data={"a": MARKER})})
    decision = log.add(WITH_PASSWORD, rules, cluster=cluster)
    assert [MARKER in result.outcome.message for result in decision.results] == [False, True, True, False]
    row = clean_row(log, decision)
    assert [result["message"] for result in row["results"]] == [
        "a is old",
        password,
        "{{ map.data.a }}",
        "web",
    ]
    assert row["request"]["object"]["spec"]["containers"][0]["env"][1] == {"name": "A", "value": "b"}
    assert row["facts"] == {SETTINGS.key: {"redacted": True, "rest": thing("ConfigMap", data={"a": MASK})}}


def test_what_an_administrator_shows_stays_in_messages_and_lookups(new_log):
    log = new_log(LOG_SHOW="ConfigMap/shop/db:/data/* env:DB_*")
    rules = policy(
        says("{{ map.data.a }} {{ request.object.spec.containers[0].env[0].value }}", context=LOOKUP)
    )
    settings = thing("ConfigMap", data={"a": "b"})
    row = log.row(log.add(WITH_PASSWORD, rules, cluster=Answers({SETTINGS: settings})))
    assert (row["results"][0]["message"], row["redacted"]) == (f"b {MARKER}", [])
    assert row["facts"] == {SETTINGS.key: {"value": settings}}


def test_a_lookup_stays_unless_its_rule_knew_a_masked_value(log):
    plain, telling = (Get("v1", "services", "shop", name) for name in ("db", MARKER))
    rules = release(
        step("reader", lambda _, door: door.ask(telling) and PASS, paths=in_objects("spec.containers[].env")),
        step("other", lambda _, door: door.ask(plain) and PASS, paths=in_objects("metadata.labels")),
    )
    assert list(clean_row(log, log.add(WITH_PASSWORD, rules, cluster=Echo()))["facts"]) == [plain.key]


@pytest.mark.parametrize("mode", [Mode.ENFORCE, Mode.AUDIT])
def test_a_patch_that_only_shifts_a_masked_value(log, mode):
    def insert(review, door):
        return changed(review, ("spec", "containers"), [{"name": "first"}, APP | {"image": "b"}])

    rules = release(step("insert", insert, Phase.MUTATE, paths=NOTHING, mode=mode))
    decision = log.add(WITH_PASSWORD, rules, Phase.MUTATE)
    assert MARKER in str(decision.results[0].patch)
    patch = clean_row(log, decision)["results"][0]["patch"]
    assert [variable["value"] for variable in patch[-1]["value"]["env"]] == [MASK, "b"]


def test_a_plain_patch_beside_a_masked_value_stays_whole(log):
    rules = policy({"mutate": {"patchStrategicMerge": {"metadata": {"labels": {"team": "a"}}}}})
    decision = log.add(WITH_PASSWORD, rules, Phase.MUTATE)
    row = clean_row(log, decision)
    assert (row["patch"], row["patch_redacted"]) == (decision.patch, False)


def test_a_patch_keeps_only_the_keys_that_the_policy_spells_out(log):
    key = "{{ base64_decode(request.object.data.password) }}"
    patches = [{"op": "add", "path": f"/metadata/labels/{name}", "value": "a"} for name in (key, "fixed")]
    mutate = [{"patchesJson6902": orjson.dumps([one]).decode()} for one in patches]
    rules = release_of(classic(*(rule(f"r{i}", "Secret", mutate=one) for i, one in enumerate(mutate))))
    decision = log.add(SECRET, rules, Phase.MUTATE)
    assert MARKER in decision.object["metadata"]["labels"]
    paths = [operation["path"] for operation in clean_row(log, decision)["patch"]]
    assert paths == [f"/metadata/labels/{MASK}", "/metadata/labels/fixed"]


def test_the_parent_of_a_subresource_is_masked_as_the_object_would_be(log):
    parent = Get("apps/v1", "deployments", "shop", "db")
    deployment = thing("Deployment", spec={"template": WITH_PASSWORD})

    def on_parent(name, path, text):
        return step(
            name, lambda _, door: door.ask(parent) and failed(Violation(text)), paths=in_objects(path)
        )

    rules = release(on_parent("replicas", "spec.replicas", "too many"), on_parent("all", "spec", MARKER))
    resource = {"group": "apps", "version": "v1", "resource": "deployments"}
    call = {"operation": "UPDATE", "resource": resource, "subResource": "scale"}
    row = clean_row(log, log.add(thing("Scale"), rules, cluster=Answers({parent: deployment}), **call))
    assert [result["message"] for result in row["results"]] == ["too many", "{{ unexpanded }}"]


def test_the_answer_from_which_a_rule_fills_a_masked_place(log):
    call = HttpCall("https://vault/")

    def fill(review, door):
        return changed(review, ("data",), {"a": door.ask(call)["body"][::-1]})

    rules, cluster = release(step("fill", fill, Phase.MUTATE)), Answers({call: {"body": MARKER}})
    row = clean_row(log, log.add(thing("ConfigMap"), rules, Phase.MUTATE, cluster))
    assert row["facts"] == {call.key: {"redacted": True}}
