"""An author and an approver publish, in Chromium and on a real kube-apiserver."""

import re

import pytest
from playwright.sync_api import expect

from devtools.process import wait_until
from tests.portal.ui.browser import PATIENCE, log_in, press
from tests.portal.ui.rig import PUBLISH
from tests.support.engine import chain
from tests.support.people import PASSWORD
from tests.support.policies import label_policy

CONTROLS = "/admin/store/release/controls/"
REPORTS = "/admin/reports/report/"


@pytest.fixture(scope="module")
def staffed(guarded_cluster):
    for name, role in (("ann", "author"), ("bob", "approver")):
        fields = {"username": name, "role": role, "new_password": PASSWORD, "is_active": "on"}
        guarded_cluster.portal.submit("/admin/auth/user/add/", **fields)
    guarded_cluster.publish(chain({"plugin": "PodSecurity", "config": {"defaults": {"enforce": "baseline"}}}))
    guarded_cluster.portal.submit(CONTROLS, action="approval", **{"approval-required": "on"})
    guarded_cluster.ann = guarded_cluster.login("ann", PASSWORD)
    return guarded_cluster


@pytest.fixture
def server(staffed, page):
    page.set_default_timeout(PATIENCE)
    expect.set_options(timeout=PATIENCE)
    return staffed


@pytest.fixture
def bob(server, chromium):
    with chromium.new_context() as context:
        log_in(page := context.new_page(), server, "bob")
        yield page


def visit(page, server, path):
    page.goto(server.portal_url + path)


def sees(page, text, within="#main"):
    expect(page.locator(within)).to_contain_text(text)


def run_pod(server, name, *flags):
    """It returns once the log has the request."""
    done = server.cluster.kubectl("run", name, "--image=nginx:1.27", *flags)
    wait_until(lambda: name in server.portal.get("/admin/log/decision/").text, "the decision")
    return done


def add_user(server, name, role, **fields):
    """Gives the path of the user's page."""
    fields |= {"username": name, "role": role, "new_password": PASSWORD, "is_active": "on"}
    added = server.portal.submit("/admin/auth/user/add/", **fields)
    [path] = set(re.findall(rf'(/admin/auth/user/\d+/change/)"[^>]*>{name}', added.text))
    return path


def delete_user(server, path):
    server.portal.submit(path.replace("change", "delete"), post="yes").raise_for_status()


def test_a_draft_is_rejected_approved_published_and_discarded(page, bob, server):
    run_pod(server, "unlabelled")
    server.run(
        "import", "-", input="---\n".join(label_policy(name, "owner") for name in ("half-done", "idea"))
    )
    server.ann.submit("/admin/store/policy/add/", text=label_policy())
    log_in(page, server, "ann")
    visit(page, server, PUBLISH)
    expect(page.get_by_label("Add ClusterPolicy/require-team")).to_be_checked()
    expect(page.get_by_label("Add ClusterPolicy/half-done")).not_to_be_checked()
    sees(page, "1 of 1 recorded request would newly be denied")
    expect(page.get_by_role("button", name="Request approval")).to_be_in_viewport(ratio=1)

    run_pod(server, "latecomer", "--labels=team=shop")
    page.reload()
    sees(page, "1 of 2 recorded requests would newly be denied")
    page.get_by_label("Note").fill("Costs & teams")
    for act in (
        lambda: press(page, "Replay again"),
        *[page.get_by_label("Add ClusterPolicy/half-done").click] * 2,
    ):
        with page.expect_navigation():
            act()
        expect(page.get_by_label("Note")).to_have_value("Costs & teams")
    press(page, "Request approval")
    sees(page, "ann asks for approval")

    bob.goto(page.url)
    press(bob, "Reject")
    sees(bob, "ann needs a reason")
    bob.get_by_label("Note").fill("Not on a Friday")
    press(bob, "Reject")
    sees(bob, "Review the drafts as they are now")
    page.reload()
    sees(page, "bob rejected request 1 for approval: Not on a Friday", "#notifications")
    press(page, "Dismiss")
    expect(page.get_by_role("button", name="Dismiss")).to_have_count(0)
    press(page, "Request approval")
    sees(page, "ann asks for approval")
    expect(page.locator("#notifications")).to_have_count(0)

    bob.goto(page.url)
    press(bob, "Approve")
    press(bob, "Publish")
    sees(bob, re.compile(r"Added ClusterPolicy/require-team\s+Written by ann\s*Approved by bob"), "#releases")
    bob.get_by_role("link", name="Roll back to release 1").click()
    press(bob, "Roll back")
    sees(bob, re.compile(r"Went back to release 1\s*Removed ClusterPolicy/require-team"), "#releases")

    visit(page, server, PUBLISH)
    sees(page, "rolled back", "#drafts")
    expect(page.locator("[name=revision]:checked")).to_have_count(0)
    press(page, "Tick all 3")
    sees(page, "would add ClusterPolicy/half-done, add ClusterPolicy/idea, add ClusterPolicy/require-team")
    page.get_by_label("Discard the draft of ClusterPolicy/require-team").click()
    sees(page, "the text stays in the history")
    press(page, "Discard")
    sees(page, "The history keeps it as revision 1")
    expect(page.locator("#drafts")).not_to_contain_text("require-team")


def test_a_wide_exception_is_asked_for_once_granted_and_revoked(page, bob, server):
    [denial] = set(re.findall(r"\b[0-9a-f]{32}\b", run_pod(server, "vendor-1", "--privileged").stderr))
    log_in(page, server, "ann")
    visit(page, server, f"/admin/store/exceptionrequest/add/?decision={denial}")
    page.get_by_label("Reason").fill("The vendor's chart needs it")
    expect(page.locator("#wider-warning")).to_be_hidden()
    page.get_by_label("Name pattern").fill("vendor-*")
    expect(page.locator("#wider-warning")).to_be_visible()
    page.get_by_role("button", name="Request", exact=True).dblclick()
    sees(page, "This is wider than one workload. It covers every Pod named vendor-* in default")
    assert "Exception request 2" not in server.ann.get("/admin/store/exceptionrequest/").text

    bob.goto(page.url)
    sees(bob, "This is wider than one workload")
    press(bob, "Grant and publish")
    bob.get_by_role("link", name="Open the exception").click()
    sees(bob, re.compile(r"in force.*PodSecurity.*Every Pod named vendor-\* in default.*UTC", re.S), "#terms")
    server.wait_live()
    assert server.cluster.kubectl("run", "vendor-2", "--image=nginx:1.27", "--privileged").returncode == 0
    bob.get_by_label("Reason").fill("The chart is mended")
    press(bob, "Revoke")
    sees(bob, "No exception is in force")
    server.wait_live()
    assert server.cluster.kubectl("run", "vendor-3", "--image=nginx:1.27", "--privileged").returncode == 1
    page.reload()
    sees(page, "removed the exception of request 1: The chart is mended", "#notifications")
    sees(page, re.compile(r"State\s*removed\s+by release \d+"))


def test_a_double_click_and_a_reload_make_one_token(page, server):
    log_in(page, server, "ann")
    visit(page, server, "/admin/people/token/")
    page.get_by_role("link", name="Add API token").click()
    page.get_by_label("Name").fill("laptop")
    page.locator("[name=_save]").dblclick()
    sees(page, "gatehouse_", "#secret")
    page.reload()
    sees(page, "It counted once")
    expect(page.locator("#result_list").get_by_role("link", name="laptop")).to_have_count(1)


def test_a_login_does_not_outlive_being_switched_off(page, server):
    fields = {"username": "leaver", "role": "viewer"}
    path = add_user(server, "leaver", "viewer")
    log_in(page, server, "leaver")
    server.portal.submit(path, **fields)
    server.portal.submit(path, **fields, is_active="on")
    page.reload()
    expect(page.locator("[name=password]")).to_be_visible()


def test_a_new_user_inherits_no_report_and_differs_by_more_than_case(page, server):
    path = add_user(server, "dev", "viewer", namespaces="default")
    log_in(page, server, "dev")
    visit(page, server, f"{REPORTS}add/")
    page.locator("[name=_save]").click()
    report = page.get_by_role("link", name="Download").evaluate("link => link.href")
    assert page.request.get(report).status == 200
    delete_user(server, path)
    add_user(server, "dev", "viewer", namespaces="default")
    log_in(page, server, "dev")
    visit(page, server, REPORTS)
    sees(page, "No report has been ordered yet")
    assert page.request.get(report).status == 404

    log_in(page, server, "admin", server.password)
    visit(page, server, REPORTS)
    sees(page, "dev (deleted)")
    visit(page, server, "/admin/auth/user/add/")
    page.locator("[name=username]").fill("Dev")
    page.locator("[name=new_password]").fill(PASSWORD)
    page.locator("[name=_save]").click()
    sees(page, "already")


def test_a_deleted_approvers_approval_publishes_nothing(page, bob, server):
    path, release = add_user(server, "carol", "approver"), server.wait_live()
    server.ann.submit("/admin/store/policy/add/", text=label_policy("orphan", action="Audit"))
    log_in(page, server, "ann")
    visit(page, server, PUBLISH)
    press(page, "Request approval")
    sees(page, "ann asks for approval")
    request = page.url
    log_in(page, server, "carol")
    page.goto(request)
    with page.expect_navigation():
        press(page, "Approve")
    bob.goto(request)
    expect(bob.get_by_role("button", name="Publish", exact=True)).to_be_visible()

    delete_user(server, path)
    with bob.expect_navigation():
        press(bob, "Publish")
    assert server.metric("gatehouse_published_release") == release
    log_in(page, server, "ann")
    sees(page, "carol approved it, and may no longer do so", "#notifications")


def test_the_impact_during_a_hold_is_what_resuming_denies(page, server):
    run_pod(server, "ownerless", "--labels=team=shop")
    server.publish(label_policy("held", "team"))
    lower = {"lower-step": "ClusterPolicy.kyverno.io/held", "lower-mode": "audit"}
    server.portal.submit(CONTROLS, action="lower", **lower)
    server.run("import", "-", input=label_policy("held", "owner"))
    log_in(page, server, "admin", server.password)
    visit(page, server, PUBLISH)
    page.get_by_label("Change ClusterPolicy/held").click()
    sees(page, "held is held at audit for now")
    sees(page, denied := re.compile(r"\b[1-9] of \d+ recorded requests? would newly be denied"))
    server.run("import", "-", "--publish", input=label_policy("held", "owner"))
    visit(page, server, CONTROLS)
    press(page, "See what resuming would deny")
    sees(page, denied)
