"""What the pages claim, in Chromium, with separate processes on PostgreSQL and Redis and a real apiserver."""

import json
import re

import psycopg
import pytest
from playwright.sync_api import expect

from devtools.process import wait_until
from tests.portal.ui.browser import PATIENCE, log_in, press
from tests.portal.ui.site import Site
from tests.support.engine import chain
from tests.support.policies import label_policy

PODS = "/api/v1/namespaces/default/pods"
HOOKS = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations"
REPORTS, FINDINGS = "reports/report/", "findings/finding/"
ADDRESSES = "links => links.map((link) => link.href)"
TOO_WIDE = """() => [document.documentElement, ...document.querySelectorAll("#main *")]
  .filter((box) => box === document.documentElement || /auto|scroll/.test(getComputedStyle(box).overflowX))
  .filter((box) => box.clientWidth && box.scrollWidth > box.clientWidth + 1 && !box.closest(".ace_editor"))
  .map((box) => box.outerHTML.slice(0, 200))"""


def create(site, labels, **metadata):
    pod = {
        "metadata": {"labels": labels, **metadata},
        "spec": {"containers": [{"name": "a", "image": "nginx:1"}]},
    }
    return site.cluster.request("POST", PODS, pod)


def is_enforcing(site):
    return create(site, {}, generateName="trial-").status != 201


@pytest.fixture(scope="module")
def running_site(tmp_path_factory, new_control_plane, postgres_server, redis_server):
    with redis_server.client() as client:
        client.flushall()
    parts = new_control_plane(), postgres_server.create_database(), redis_server.url
    with Site(tmp_path_factory.mktemp("site"), *parts) as site:
        site.start_all()
        steps = json.dumps(chain({"plugin": "AlwaysPullImages"}))
        documents = (label_policy(), label_policy("require-owner", "owner", "Audit"), steps)
        assert site.run("import", "--publish", "-", input="\n---\n".join(documents)).returncode == 0
        wait_until(lambda: is_enforcing(site), "the release")
        site.wait_until_well()
        yield site


@pytest.fixture
def site(running_site, page):
    page.set_default_timeout(PATIENCE)
    expect.set_options(timeout=PATIENCE)
    log_in(page, running_site, "admin", running_site.password)
    return running_site


def visit(page, site, path):
    page.goto(f"{site.portal_url}/admin/{path}")
    return page.locator("#main")


def wait_for_text(page, site, path, text):
    wait_until(lambda: text in visit(page, site, path).inner_text(), f"{text!r} at {path}")


def wait_for_decision(page, site, name):
    wait_for_text(page, site, "log/decision/", name)


def test_numbers_open_their_rows_and_a_request_is_one_page(page, site):
    page.set_viewport_size({"width": 1280, "height": 720})
    made = create(site, {"team": "a"}, generateName="web-").body["metadata"]["name"]
    denial = create(site, {"owner": "b"}, name="stray").body["message"]
    wait_for_decision(page, site, "the label team is required")
    wait_until(
        lambda: visit(page, site, "log/decision/").get_by_text("default/stray").count() == 2, "both calls"
    )
    wait_for_decision(page, site, made)
    reason = page.locator(".gh-reason").first
    expect(reason).to_contain_text("the label team is required")
    box = reason.bounding_box()
    assert (box["width"] > 300, box["x"] + box["width"] <= 1280, page.evaluate(TOO_WIDE)) == (True, True, [])

    page.get_by_role("row", name=made).get_by_role("link").click()
    expect(page.locator("#mutate")).to_contain_text("imagePullPolicy")
    expect(page.locator("#validate")).to_contain_text("the label owner is required")

    visit(page, site, "log/decision/?namespace=other&result=patched&since=never")
    page.get_by_label("Decision", exact=True).fill(denial)
    page.keyboard.press("Enter")
    expect(page.locator("#main")).to_contain_text("Pod default/stray")

    numbers = visit(page, site, "").locator("[data-count]")
    found = numbers.evaluate_all("links => links.map((link) => [link.href, Number(link.dataset.count)])")
    assert len(found) > 9
    for link, number in found:
        page.goto(link)
        assert page.locator("#result_list tbody tr").count() == number, link


def test_nothing_scrolls_sideways_on_a_phone(page, site):
    entries = page.locator("#nav-sidebar-apps a").evaluate_all(ADDRESSES)
    assert len(entries) == 8
    page.set_viewport_size({"width": 375, "height": 700})
    left, seen, faults = list(entries), set(entries), {}
    while left:
        page.goto(link := left.pop())
        first_row = page.locator("#result_list tbody a[href*='/change/']").evaluate_all(ADDRESSES)[:1]
        new = {*page.locator("#section-tabs a").evaluate_all(ADDRESSES), *first_row} - seen
        left, seen = [*left, *new], seen | new
        jargon = re.findall(r"(?i)\bspool|open hook|\s--[a-z]{3,}", page.locator("#main").inner_text())
        if wrong := page.evaluate(TOO_WIDE) + jargon:
            faults[link] = wrong
    assert faults == {}
    replicas = visit(page, site, "registration/replica/")
    expect(replicas.locator("#result_list td").first).to_have_attribute("data-label", "Name")


def test_a_silent_replica_is_told_and_becomes_a_gap(page, site):
    site.parts["relay"].stop()
    assert create(site, {}, name="waiting").status != 201
    site.let_a_minute_pass(registration_replica="seen_at")
    expect(visit(page, site, "").locator("[data-check-name=log]")).to_contain_text("may not have arrived")
    report = site.run("report", "evidence", "--format=jsonl")
    assert ("may not have arrived" in report.stdout, "is silent" in report.stderr) == (True, True)

    with psycopg.connect(site.database) as database:  # so that it owes decisions of the last whole hour
        database.execute("UPDATE registration_replica SET waiting_since = seen_at - interval '2 hours'")
    visit(page, site, "reports/schedule/add/")
    page.locator("[name=name]").fill("hourly")
    page.locator("[name=kind]").select_option("decisions")
    page.locator("[name=every]").select_option("hour")
    with page.expect_navigation():
        page.locator("[name=_save]").click()
    wait_for_text(page, site, REPORTS, "may not have arrived")
    reports = page.locator("#result_list tbody tr")
    period = reports.last.locator(".field-period").inner_text()

    site.start("relay")
    wait_for_decision(page, site, "default/waiting")
    site.wait_until_well()
    expect(visit(page, site, "log/gap/")).to_contain_text("A webhook replica was not heard from")
    assert "may not have arrived" not in site.run("report", "evidence", "--format=jsonl").stdout
    site.let_a_minute_pass(jobs_jobschedule="looked_at")
    wait_for_text(page, site, REPORTS, "A later report covers this period again")
    expect(again := reports.filter(has_text=period).first).to_contain_text("Download")
    expect(again).not_to_contain_text("may not have arrived")


def test_deleted_hooks_with_no_worker_and_an_unregistration_are_never_fine(page, site):
    assert site.run("status").returncode == 0
    expect(visit(page, site, "store/policy/").locator("#unchecked")).to_have_count(0)

    site.parts["worker"].stop()
    assert site.cluster.request("DELETE", HOOKS).status == 200
    wait_until(lambda: not is_enforcing(site), "the apiserver to notice")
    site.let_a_minute_pass(registration_registration="checked_at intact_at", jobs_job="finished_at")
    expect(visit(page, site, "store/policy/").locator("#unchecked")).to_contain_text("No worker has looked")
    for name in ("registration", "workers"):
        expect(visit(page, site, "").locator(f"[data-check-name={name}] .gh-badge")).to_have_text("unknown")
        assert site.states()[name] == "unknown"
    status = site.run("status", "-o", "json")
    assert (status.returncode, json.loads(status.stdout)["healthy"]) == (1, False)

    assert site.run("unregister").returncode == 0
    site.start("worker")
    wait_until(lambda: site.states()["registration"] == "failing", "the worker to notice")
    expect(visit(page, site, "store/release/").locator("#unchecked")).to_contain_text("has been unregistered")
    assert site.run("register").returncode == 0
    site.wait_until_well()
    expect(visit(page, site, "log/gap/")).to_contain_text("Gatehouse was unregistered")
    expect(page.locator("#unchecked")).to_have_count(0)
    expect(page.locator("#main")).not_to_contain_text("It has not ended")

    page.get_by_role("button", name="unfold_more").click()
    page.get_by_role("button", name="Log out").click()
    expect(page.get_by_role("link", name="Log in again")).to_be_visible()
    expect(page.locator("body")).not_to_contain_text("quality time")


def test_findings_sort_by_rank_and_tell_of_a_failed_scan(page, site):
    """It is the last, since it stops the apiserver."""
    ranks = ["critical", "high", "medium", "low"]
    annotated = "  annotations: {{policies.kyverno.io/severity: {}}}\nspec:".format
    policies = (
        label_policy(f"is-{rank}", "tier", "Audit").replace("spec:", annotated(rank)) for rank in ranks
    )
    assert create(site, {"team": "a"}, name="ranked").status == 201
    assert site.run("import", "--publish", "-", input="---\n".join(policies)).returncode == 0
    rows = page.locator("#result_list td.field-severity")
    wait_until(lambda: visit(page, site, f"{FINDINGS}?q=ranked+tier") and rows.count() == 4, "the findings")
    page.locator("th.column-severity").get_by_role("link", name="Severity").click()
    page.wait_for_url(re.compile("o=2"))
    expect(rows).to_have_text(ranks)
    expect(page.locator("#main")).not_to_contain_text("The last scan failed")

    wait_for_text(page, site, FINDINGS, "with release 2")
    site.cluster.stop()
    with page.expect_navigation():
        press(page, "Scan now")
    wait_for_text(page, site, FINDINGS, "The last scan failed")
    expect(page.locator("#main")).to_contain_text("The last scan that succeeded ended at")
