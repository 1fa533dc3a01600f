"""What viewers see of records that were stored when only Secrets were masked, and limited users of any."""

import json

import pytest
from django.contrib.auth.models import User

from admission.cluster.queries import Discover, Get
from admission.cluster.recorded import record_facts
from admission.kube.review import Origin, Phase
from admission.rule import Mode
from admission.spool import writer
from admission.spool.lines import _line, decision_line
from admission.spool.redaction import Redacted
from portal.clusters.models import only_cluster
from portal.config import config
from portal.people.access import local_access
from portal.people.models import Profile
from portal.reports.making import render
from portal.reports.models import Format, Kind, Report
from portal.store.importing import Request, import_documents
from portal.store.releases import live_release
from tests.portal.generation.policies import classic, config_map, manifest, rule
from tests.support.clusters import context
from tests.support.engine import Answers, documents, pod

MARKER = "m4rk3rv4lu3"
ENV = [{"name": "DB_PASSWORD", "value": MARKER}]
PASSWORD = "{{ request.object.spec.containers[0].env[0].value }}"
LOOKUP = [{"name": "map", "configMap": {"name": "db", "namespace": "shop"}}]


def says(name, message, namespace, **fields):
    validate = {"failureAction": "Enforce", "message": message, "deny": {}}
    return rule(name, "Pod", {"namespaces": [namespace]}, validate=validate, **fields)


def publish(*policies, **request):
    import_documents(context(), documents(*policies), Request(publish=True, **request), local_access())
    return live_release(only_cluster())


def earlier_line(decision, _redacted):
    line = decision_line(decision, Redacted(decision.review.request, [], record_facts(decision.facts)))
    return _line(*line.strip().replace(b'"masking":2,', b"").split(b"\t")[1:])


def log_in(client, role, *namespaces):
    user = User.objects.create(username=role, is_staff=True)
    Profile.objects.create(user=user, role=role, namespaces=list(namespaces))
    client.force_login(user, "django.contrib.auth.backends.ModelBackend")


def read(client, url):
    reply = client.get(url)
    assert reply.status_code == 200
    return reply.getvalue().decode()


@pytest.fixture
def earlier(log, monkeypatch):
    monkeypatch.setattr(writer, "decision_line", earlier_line)
    adding = {"patchStrategicMerge": {"spec": {"containers": [{"name": "app", "env": "{{ map.data }}"}]}}}
    release = publish(
        classic(
            says("quotes", PASSWORD, "a"),
            says("plain", "{{ request.name }} is late", "a"),
            says("looks-up", "{{ map.data.a }}", "b", context=LOOKUP),
            rule("adds", "Pod", {"namespaces": ["c"]}, context=LOOKUP, mutate=adding),
        )
    )
    settings = Get("v1", "configmaps", "shop", "db")
    made = [
        log.add(pod("web", "a", {"containers": [{"name": "app", "env": ENV}]}), release),
        log.add(pod("web", "b"), release, cluster=Answers({settings: {"data": {"a": MARKER}}})),
        log.add(pod("web", "c"), release, Phase.MUTATE, Answers({settings: {"data": ENV}})),
    ]
    assert [MARKER in str(log.row(decision)["results"]) for decision in made] == [True] * 3
    return made


@pytest.mark.parametrize("role", ["viewer", "approver", "administrator"])
def test_only_an_administrator_sees_an_earlier_record_whole(earlier, client, role):
    log_in(client, role)
    lists = ["/admin/log/decision/", "/admin/log/decision/?download=csv", "/api/v1/decisions/"]
    urls = [*lists, "/api/v1/decisions/download/"]
    for one in earlier:
        page = f"/admin/log/decision/{one.id}/change/"
        urls += [page, f"{page}?download", f"/api/v1/decisions/{one.id}/"]
    assert [url for url in urls if MARKER in read(client, url)] == (urls if role == "administrator" else [])
    first = json.loads(read(client, f"/api/v1/decisions/{earlier[0].id}/"))
    assert first["results"][1]["message"] == "web is late"
    assert first["message"] == f"[policy/quotes] {MARKER if role == 'administrator' else PASSWORD}"


def test_reports_mask_earlier_records(earlier):
    made = [
        b"".join(render(only_cluster(), Report(kind=Kind.DECISIONS, format=one), config.log))
        for one in Format.values
        if one != "xlsx"
    ]
    assert {(b"quotes" in content, MARKER.encode() in content) for content in made} == {(True, False)}


@pytest.mark.parametrize("namespaces", [(), ("shop",)])
def test_a_limited_user_is_not_told_what_a_rule_would_write_elsewhere(log, client, namespaces):
    policy = classic(rule(kind="Pod", generate=config_map("{{ 'their' }}-map", "other")))
    cluster = Answers({Discover("v1", "ConfigMap"): {"resource": "configmaps", "namespaced": True}})
    decision = log.add(
        manifest("Pod", "web", "shop"),
        publish(policy, mode=Mode.AUDIT),
        cluster=cluster,
        origin=Origin.APISERVER,
        uid="a",
    )
    log.flush()
    log_in(client, "viewer", *namespaces)
    for url in (f"/admin/log/decision/{decision.id}/change/", f"/api/v1/decisions/{decision.id}/"):
        assert ("other/their-map" in read(client, url)) == (not namespaces)
