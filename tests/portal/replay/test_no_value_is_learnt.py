"""Nobody learns a masked value by trying a draft on it, on a real apiserver.

Each draft is tried twice, with other values in the cluster. Whatever it shows must be the same.
"""

import base64
import json
from contextlib import closing
from importlib import import_module
from types import SimpleNamespace

import pytest
from django.apps import apps
from django.db import connection as database

from admission.cluster.connection import Connection
from admission.cluster.live import open_cluster
from admission.cluster.queries import ApiCall, Get, ListObjects
from admission.documents.yaml import dump_value
from admission.replay.existing import existing_summary
from admission.replay.live import LiveLookups, Withheld
from admission.replay.tally import Tally
from portal.clusters.models import only_cluster
from portal.config import config
from portal.people.access import local_access
from portal.playground.cases import pasted_case
from portal.playground.models import StoredTest
from portal.playground.stored_tests import keep_test
from portal.playground.trying import try_case
from portal.replay.models import Part, Replay
from portal.replay.reading import Traffic
from portal.replay.replaying import Setting
from portal.store.drafts import save_documents
from tests.admission.replay.policies import adds, cel, denies, kyverno, requires
from tests.admission.replay.recording import Recording, counts, release
from tests.support.engine import documents, pod

NAMESPACE = "tried-drafts"
HOME = f"/api/v1/namespaces/{NAMESPACE}"
GUESS, OTHER = "hunter2", "swordfish"


@pytest.fixture(scope="module")
def holding(control_plane):
    """`holding(value)` puts that value into each kind of hiding place."""
    control_plane.request("POST", "/api/v1/namespaces", {"metadata": {"name": NAMESPACE}})
    control_plane.request("POST", f"{HOME}/serviceaccounts", {"metadata": {"name": "default"}})

    def hold(value):
        metadata = {"name": "db", "labels": {"pin": value}}
        container = {"name": "app", "image": "app", "env": [{"name": "DB_PASSWORD", "value": value}]}
        bodies = {
            "secrets": {"metadata": {"name": "db"}, "stringData": {"password": value}},
            "configmaps": {"metadata": {"name": "db"}, "data": {"password": value}},
            "pods": {
                "metadata": metadata,
                "spec": {"containers": [container], "serviceAccountName": "default"},
            },
        }
        for resource, body in bodies.items():
            control_plane.request("DELETE", f"{HOME}/{resource}/db")
            assert control_plane.request("POST", f"{HOME}/{resource}", body).status == 201
        return Connection(control_plane.kubeconfig)

    return hold


@pytest.fixture(autouse=True)
def _configured(monkeypatch):
    monkeypatch.setenv("GATEHOUSE_LOG_REDACT", "Pod:/metadata/labels/pin")


def shown_twice(holding, trying):
    first, second = (json.dumps(trying(holding(value)), default=str) for value in (GUESS, OTHER))
    assert GUESS.upper() not in first
    assert first == second
    return json.loads(first)


def patching(kind, path):
    patch = f'[{{"op": "add", "path": "{path}", "value": "eA=="}}]'
    return kyverno("patch", [kind], mutate={"patchesJson6902": patch})


DECODED = "base64_decode(request.object.data.password)"
ENV = "request.object.spec.containers[0].env[0].value"
ON_EXISTING = {
    "a patch's path": patching("Secret", f"/data/{{{{ {DECODED} }}}}"),
    "a guess": denies("guess", f"{{{{ {DECODED} }}}}", GUESS, ["Secret"]),
    "a guess in CEL": cel(f"object.data.password != '{base64.b64encode(GUESS.encode()).decode()}'"),
    "a guess by overwriting": kyverno(
        "set", ["ConfigMap"], mutate={"patchStrategicMerge": {"data": {"password": GUESS}}}
    ),
    "a ConfigMap's value": adds(value="{{ to_upper(request.object.data.password) }}", kinds=["ConfigMap"]),
    "a variable": denies("guess", f"{{{{ {ENV} }}}}", GUESS),
    "a configured path": requires("pin", GUESS),
}


def on_existing(connection, *draft):
    setting = Setting(
        release(), release(*draft), Traffic(only_cluster(), None, [NAMESPACE]), connection, config.masks
    )
    return existing_summary(list(setting.replay_existing({}))[-1])


@pytest.mark.parametrize("draft", ON_EXISTING.values(), ids=list(ON_EXISTING))
def test_on_existing_objects(db, holding, draft):
    summary = shown_twice(holding, lambda connection: on_existing(connection, draft))
    assert counts(summary) == {"total": 1, "unknown": 1}


def test_existing_objects_get_verdicts_from_rules_that_read_no_such_value(db, holding):
    kinds = ["Secret", "ConfigMap", "Pod"]
    draft = adds("owner", kinds=kinds), requires(kinds=kinds, message="{{ request.name }} has no team")
    summary = on_existing(holding(GUESS), *draft)
    assert counts(summary) == {"total": 3, "newly_denied": 3}
    assert ("db has no team" in str(summary), "+    owner: none" in str(summary)) == (True, True)
    assert GUESS not in str(summary)


def looking_up(path, found, **call):
    context = [{"name": "found", "apiCall": {"urlPath": HOME + path, "jmesPath": found, **call}}]
    return denies("guess", "{{ found }}", GUESS, context=context, message="{{ to_upper(found) }}")


def with_params():
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}
    policy = {
        "paramKind": {"apiVersion": "v1", "kind": "ConfigMap"},
        "matchConstraints": {"resourceRules": [rule]},
        "validations": [{"expression": f"params.data.password != '{GUESS}'"}],
    }
    reference = {"name": "db", "namespace": NAMESPACE, "parameterNotFoundAction": "Deny"}
    binding = {"policyName": "guess", "validationActions": ["Deny"], "paramRef": reference}
    header = {"apiVersion": "admissionregistration.k8s.io/v1", "metadata": {"name": "guess"}}
    return [
        header | {"kind": "ValidatingAdmissionPolicy", "spec": policy},
        header | {"kind": "ValidatingAdmissionPolicyBinding", "spec": binding},
    ]


LOOKUPS = {
    "a Secret": [looking_up("/secrets/db", "base64_decode(data.password)")],
    "a list of ConfigMaps": [looking_up("/configmaps", "items[?metadata.name == 'db'] | [0].data.password")],
    "a pod's variable": [looking_up("/pods/db", "spec.containers[0].env[0].value")],
    "a selector": [looking_up(f"/pods?labelSelector=pin%3D{GUESS}", f"items[0] && '{GUESS}' || 'no'")],
    "resource.Get": [
        cel(f"resource.Get('v1', 'configmaps', '{NAMESPACE}', 'db').data.password != '{GUESS}'", "pods")
    ],
    "params": with_params(),
}


@pytest.mark.parametrize("draft", LOOKUPS.values(), ids=list(LOOKUPS))
def test_by_a_live_lookup(holding, draft):
    recording = Recording().send(pod())

    def replayed(connection):
        with closing(open_cluster(connection)) as cluster:
            return recording.replay(*draft, live=cluster)

    assert counts(shown_twice(holding, replayed)) == {"total": 1, "unknown": 1}


@pytest.mark.django_db
@pytest.mark.parametrize("draft", LOOKUPS.values(), ids=list(LOOKUPS))
def test_in_the_playground_and_a_stored_test(holding, draft):
    by = local_access()
    entries = save_documents(documents(*draft), author=by).entries
    policy = next(entry for entry in entries if entry.role == "policy")

    def tried(connection):
        trace = try_case(
            only_cluster(),
            pasted_case(dump_value(pod())),
            [entry.draft for entry in entries],
            by,
            connection,
            masks=config.masks,
        )
        test = keep_test(trace, policy, by=by, connection=connection)
        rows = [(row.result["status"], row.result.get("message")) for row in trace.rows]
        return [
            trace.allowed,
            rows,
            trace.notes,
            test.verdict,
            GUESS in test.facts_json.replace(f"%3D{GUESS}", ""),
        ]

    assert shown_twice(holding, tried)[2]
    assert OTHER not in str(StoredTest.objects.values_list())


WITHHELD = [
    ApiCall(f"{HOME}/pods/db/log"),
    ApiCall(f"{HOME}/pods?watch=true&timeoutSeconds=1"),
    ApiCall(f"/api/v1/watch/namespaces/{NAMESPACE}/pods"),
    ApiCall(f"{HOME}/pods", "POST", json.dumps(pod(namespace=NAMESPACE))),
    ApiCall(f"{HOME}/serviceaccounts/default/token", "POST", "{}"),
    ApiCall("/logs/"),
    Get("v1", "pods/log", NAMESPACE, "db"),
    ListObjects("v1", "pods", NAMESPACE, f"app notin (a, b), pin != {OTHER}"),
]
SELF_REVIEW = json.dumps({"spec": {"resourceAttributes": {"verb": "get", "resource": "pods"}}})
OPEN = [
    ApiCall("/version"),
    ApiCall(HOME),
    ApiCall(f"{HOME}/pods/db/status"),
    ApiCall(f"{HOME}/pods?labelSelector=app%3Dweb&fieldSelector=status.phase%3DPending"),
    ApiCall("/apis/authorization.k8s.io/v1/selfsubjectaccessreviews", "POST", SELF_REVIEW),
]


def test_what_a_draft_may_ask(holding):
    with closing(open_cluster(holding(GUESS))) as cluster:
        live = LiveLookups(cluster, config.masks)
        assert [query for query in WITHHELD if not isinstance(live.ask(query), Withheld)] == []
        assert [query for query in OPEN if type(live.ask(query)) is not dict] == []


def test_objects_that_a_live_mutator_can_copy_a_secret_into_are_closed(db, holding):
    context = [{"name": "s", "apiCall": {"urlPath": f"{HOME}/secrets/db"}}]
    copying = adds("copy", "{{ s.data.password }}", kinds=["ServiceAccount"], context=context)
    connection, current = holding(GUESS), release(copying)
    with closing(open_cluster(connection)) as cluster:
        live = LiveLookups(cluster, config.masks, current)
        for path in ("/serviceaccounts", "/serviceaccounts/default"):
            assert isinstance(live.ask(ApiCall(HOME + path)), Withheld)
    draft = release(copying, requires("copy", kinds=["ServiceAccount"]))
    [checkpoint] = Setting(
        current, draft, Traffic(only_cluster(), None, [NAMESPACE]), connection, config.masks
    ).replay_existing({})
    assert counts(existing_summary(checkpoint)) == {"total": 1, "unknown": 1}


def earlier_result():
    example = {
        "decision": None,
        "operation": None,
        "kind": "Secret",
        "namespace": "a",
        "name": "db",
        "user": "",
    }
    example |= {"rules": [{"rule": "guess/r", "message": GUESS}], "diff": [f" add /data/{GUESS}"]}
    tally = Tally().to_json() | {"total": 2, "newly_denied": 1}
    return tally | {"examples": tally["examples"] | {"newly_denied": [example]}}


@pytest.mark.django_db
def test_results_that_were_stored_before_lose_what_could_tell_a_value(admin_client):
    result = earlier_result() | {"not_seen": [], "lost": 0, "existing": earlier_result() | {"not_listed": {}}}
    for live in (False, True):
        Replay.objects.create(base=0, live=live, existing=True, result_json=json.dumps(result))
    running = Replay.objects.create(base=0, live=True, existing=True)
    Part.objects.create(replay=running, found_json=json.dumps(earlier_result()))
    Part.objects.create(replay=running, existing=True, found_json=json.dumps({"tally": earlier_result()}))
    editor = SimpleNamespace(connection=database, execute=database.cursor().execute)
    import_module("portal.replay.migrations.0002_forget_values").forget_values(apps, editor)

    assert GUESS not in str([*Replay.objects.values(), *Part.objects.values()])
    _, with_lookups, plain = Replay.objects.all()
    assert counts(plain.result) == {"total": 2, "newly_denied": 1}
    assert counts(with_lookups.result) == counts(plain.result["existing"]) == {"total": 2, "unknown": 2}
    assert "replay again" in admin_client.get(f"/admin/replay/replay/{with_lookups.pk}/change/").text
    Tally().add(json.loads(Part.objects.first().found_json))
