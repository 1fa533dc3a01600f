"""Pages, routes and commands take one cluster or many."""

import csv
import json
import re
from collections import Counter

import pytest
import yaml

from portal.clusters.models import only_cluster
from portal.fleet.membership import remove_cluster
from portal.jobs.models import Job
from portal.log import search
from portal.log.models import Decision
from portal.people.access import local_access
from portal.reports import repeats, schedules
from portal.reports.models import Report
from portal.store.models import Entry
from portal.store.server_flags import note_connection
from tests.portal.api.rig import work
from tests.portal.many_clusters.rig import DENIED, api, command, find, person, text
from tests.portal.rollouts.rig import report, ship
from tests.support.policies import label_policy

SEARCHES = {  # query: the names, the newest first
    "result=denied": "us-2 us-1 eu-1 us-0 eu-0 default-0",
    "cluster=eu": "eu-good eu-1 eu-0",
    "cluster=us&cluster=default&namespace=shop": "us-2 us-1 us-0 default-0",
    "policy=require-team&outcome=fail&cluster=eu&cluster=us": "us-2 us-1 eu-1 us-0 eu-0",
    "name=eu-*": "eu-good eu-1 eu-0",
}
AUDIT_IN_US = """
apiVersion: gatehouse.dev/v1
kind: PolicySettings
metadata: {name: require-team}
spec:
  policy: require-team
  clusters: {matchLabels: {env: prod}}
  clusterModes: [{clusters: {names: [us]}, mode: audit}]
"""


@pytest.mark.parametrize("few", [1, search.FEW], ids=["frequent", "rare"])
def test_decisions_are_paged_in_the_order_of_time(fleet, monkeypatch, few):
    monkeypatch.setattr(search, "FEW", few)
    admin = person()
    ids = dict(Decision.objects.values_list("name", "id"))
    for query, names in SEARCHES.items():
        expected, found, route = (
            sorted(names.split(), key=ids.get, reverse=True),
            [],
            f"decisions/?limit=2&{query}",
        )
        while route:
            page = api(admin, route)
            found, route = found + page["results"], page["next"] and page["next"].partition("/v1/")[2]
        assert [(row["cluster"], row["name"]) for row in found] == [(n.split("-")[0], n) for n in expected]
        assert re.findall(r"Pod \w+/([-\w]+)", text(admin, f"/admin/log/decision/?{query}")) == expected


def test_each_count_of_the_overview_leads_to_as_many_decisions(fleet):
    admin = person()
    for query in ("", "?cluster=eu", "?cluster=eu&cluster=us"):
        links = re.findall(r'href="([^"]+)" data-count="([1-9]\d*)"', text(admin, f"/admin/{query}"))
        assert len(links) > 3
        for link, number in links:
            assert f"<strong>{number}</strong> decision" in text(admin, link), link


def test_the_command_and_a_removed_clusters_history(fleet):
    def clusters(*flags):
        return Counter(
            json.loads(line)["cluster"]
            for line in command("decisions", "--result=denied", *flags).splitlines()
        )

    assert clusters() == DENIED
    assert clusters("--cluster=eu,us") == {"eu": 2, "us": 3}
    assert "there is no cluster 'ue'" in command("decisions", "--cluster=ue", code=2)
    assert "it is empty" in command("decisions", "--cluster=", code=2)
    remove_cluster(fleet["us"], by=local_access())
    assert (clusters(), clusters("--cluster=us")) == ({"default": 1, "eu": 2}, {"us": 3})
    admin, old = person(), Decision.objects.get(name="us-0").id.hex
    assert admin.get(f"/admin/log/decision/?id={old}&cluster=eu").url.endswith(f"{old}/change/")
    assert "was removed" in text(admin, "/admin/?cluster=us")


def test_findings_and_scans(fleet):
    admin = person()
    find(fleet["eu"], "shop", "in-europe"), find(fleet["us"], "shop", "in-america")
    for query, names in (("", {"in-europe", "in-america"}), ("?cluster=us", {"in-america"})):
        assert set(re.findall(r"Pod shop/([-\w]+)", text(admin, f"/admin/findings/finding/{query}"))) == names
        assert {row["name"] for row in api(admin, f"findings/{query}")["results"]} == names
    assert admin.get("/admin/findings/finding/?cluster=none").status_code == 404
    api(admin, "findings/?cluster=none", status=400)

    note_connection(fleet["eu"])
    assert "several clusters" in api(admin, "scans/", {}, 400)["errors"][0]["cause"]
    assert "no kubeconfig" in api(admin, "scans/", {"cluster": "us"}, 400)["errors"][0]["cause"]
    assert api(admin, "scans/", {"cluster": "eu"})["cluster"] == "eu"
    assert b"queued in 1 of 3" in admin.post("/admin/findings/scan/start/", follow=True).content
    assert command("scan", "--queue").endswith(" in eu.\n")
    assert {job.cluster.name for job in Job.objects.filter(name="scan")} == {"eu"}


def test_every_list_takes_a_cluster_and_the_tabs_keep_it(fleet):
    admin = person()
    page = text(admin, "/admin/jobs/job/?cluster=eu")
    assert "Cluster: <strong>eu</strong>" in page
    assert 'href="/admin/registration/replica/?cluster=eu"' in page
    for path in (
        "registration/replica",
        "store/policy",
        "store/exceptionentry",
        "following/preflight",
        "following/applied",
    ):
        assert "Cluster: <strong>eu</strong>" in text(admin, f"/admin/{path}/?cluster=eu")
    assert "cluster-picker" not in text(admin, "/admin/auth/user/?cluster=eu")
    admin.post("/admin/following/preflight/run/?cluster=eu")
    assert Job.objects.get(name="preflight").cluster == fleet["eu"]
    assert api(admin, "registration/?cluster=us")["cluster"] == "us"


def test_a_report_covers_every_cluster_or_those_that_are_named(fleet):
    rows = list(csv.DictReader(command("report", "decisions").removeprefix("\ufeff").splitlines()))
    assert {(row["cluster"], row["name"]) for row in rows if row["name"]} == set(
        Decision.objects.values_list("cluster__name", "name")
    )
    documents = yaml.safe_load_all(command("report", "decisions", "--format=policyreport", "--cluster=eu,us"))
    assert {one["metadata"]["annotations"]["gatehouse.dev/cluster"] for one in documents if one} == {
        "eu",
        "us",
    }

    admin = person()
    for kind, format_name in (("evidence", "html"), ("compliance", "xlsx"), ("decisions", "jsonl")):
        api(admin, "reports/", {"kind": kind, "format": format_name})
    one = api(admin, "reports/", {"kind": "decisions", "format": "jsonl", "clusters": ["us"]})["id"]
    api(admin, "reports/", {"clusters": ["none"]}, 400)
    admin.post("/admin/reports/report/add/", {"kind": "evidence", "format": "csv", "clusters": "eu us"})
    work()
    made = [(row["state"], row["cluster"]) for row in api(admin, "reports/")["results"]]
    assert made == [("done", "eu, us"), ("done", "us"), *[("done", "default, eu, us")] * 3]
    assert {
        json.loads(line)["cluster"] for line in text(admin, f"/api/v1/reports/{one}/download/").splitlines()
    } == {"us"}
    assert "eu, us" in text(admin, "/admin/reports/report/")


def test_a_scheduled_report_is_repeated_once_every_clusters_decisions_have_arrived(fleet):
    api(person(), "schedules/", {"name": "all", "kind": "decisions", "format": "csv", "every": "hour"})
    (first,) = schedules.start_due()
    report("us", waiting=4, waiting_since=first.since)
    work()
    assert (Report.objects.get().incomplete, Report.objects.get().cautions[0][:4]) == (True, "us: ")
    assert repeats.repeat_outdated(only_cluster()) == []
    report("us", waiting=0, waiting_since=None)
    assert [again.clusters for again in repeats.repeat_outdated(fleet["us"])] == [list(DENIED)]


def test_a_replay_takes_every_cluster_unless_one_is_named(fleet):
    stricter = label_policy("require-owner", "owner")
    result = json.loads(command("replay", "-", "-ojson", "--fail-on-change", input=stricter, code=1))
    assert (result["total"], result["newly_denied"]) == (9, 3)
    assert {name: one["total"] for name, one in result["clusters"].items()} == {
        "default": 2,
        "eu": 3,
        "us": 4,
    }
    assert json.loads(command("replay", "-", "-ojson", "--cluster=us", input=stricter))["total"] == 4
    assert re.findall("^Cluster (.*)", command("replay", "-", input=stricter), re.MULTILINE) == list(DENIED)

    admin, files = person(), {"files": [{"text": stricter}]}
    api(admin, "replays/", files, 400)
    number = api(admin, "replays/", files | {"cluster": "eu"})["id"]
    work()
    assert api(admin, f"replays/{number}/")["result"]["total"] == 3
    assert api(admin, "replays/?cluster=us")["results"] == []


def test_modes_and_violations_across_clusters(fleet):
    ship(label_policy(), AUDIT_IN_US)
    find(fleet["us"], "lab", "stray")

    def cells(client):
        (row,) = api(client, "modes/")
        return [
            (
                one["cluster"],
                [acting["mode"] for acting in one["modes"]],
                one["violations"],
                one["open_findings"],
            )
            for one in row["clusters"]
        ]

    admin = person()
    assert cells(admin) == [
        ("default", [], 1, 0),
        ("eu", ["enforce"], 2, 0),
        ("us", ["audit"], 3, 1),
    ]
    assert cells(person("viewer", ["lab"], ["us"], "dev")) == [("us", ["audit"], 0, 1)]
    page = text(admin, "/admin/clusters/cluster/policies/")
    assert ("differs" in page, "not in force" in page) == (True, True)
    link = re.search(r'href="([^"]+)">3 violations', page)[1]
    assert "<strong>3</strong> decisions" in text(admin, link)

    def allowed(name, **more):
        return api(admin, "playground/", {"decision": Decision.objects.get(name=name).id.hex, **more})[
            "allowed"
        ]

    assert [allowed("eu-0"), allowed("us-0"), allowed("us-0", cluster="eu")] == [False, True, False]
    policy = api(admin, route := f"policies/{Entry.objects.get().pk}/")
    assert api(admin, route, {"text": policy["text"], "settings": policy["settings"]}, method="put")
