"""Two people, Chromium and a real kube-apiserver. Any console error fails a test."""

import re

import pytest
from playwright.sync_api import expect

from devtools.process import wait_until
from tests.portal.ui.browser import PATIENCE, log_in, press
from tests.support.engine import chain
from tests.support.people import PASSWORD
from tests.support.policies import label_policy

ADDRESSES = "links => links.map((link) => link.href)"
# The backdrop of the filters is left out, since Escape closes them too.
FOR_THE_MOUSE_ONLY = """() => {
  const points = (element) => getComputedStyle(element).cursor === "pointer";
  const takesClicks = (element) => element.hasAttribute("x-on:click") || (points(element) && !points(element.parentElement));
  const takesKeys = (element) => element.tabIndex >= 0 && !element.matches("a:not([href], [tabindex])");
  return [...document.querySelectorAll("#page :not(#changelist-filter-close, .ace_editor *, :disabled)")]
    .filter((element) => takesClicks(element) && ![element.control ?? element, ...element.children].some(takesKeys))
    .map((element) => element.outerHTML);
}"""


@pytest.fixture
def server(guarded_cluster, page):
    page.set_default_timeout(PATIENCE)
    expect.set_options(timeout=PATIENCE)
    return guarded_cluster


def go(page, entry, tab=None):
    page.locator("#nav-sidebar-apps").get_by_role("link", name=re.compile(rf" {entry}( \d+)?$")).click()
    if tab:
        page.locator("#section-tabs").get_by_role("link", name=tab).click()


def sees(page, text):
    expect(page.locator("#main")).to_contain_text(text)
    expect_keyboard_access(page)


def expect_keyboard_access(page):
    page.wait_for_load_state()
    assert page.evaluate(FOR_THE_MOUSE_ONLY) == [], page.url


def tab_to(page, control, most=60):
    expect(control).to_be_visible()
    for _ in range(most):
        page.keyboard.press("Tab")
        if control.evaluate("control => control === document.activeElement"):
            return
    pytest.fail(f"Tab does not reach {control}")


def replace_text(page, text):
    page.locator(".ace_scroller").press("Enter")
    page.keyboard.press("ControlOrMeta+a")
    page.keyboard.insert_text(text)
    page.keyboard.press("Escape")
    page.keyboard.press("Tab")
    expect(page.locator(".ace_editor:focus-within")).to_have_count(0)


def test_a_policy_goes_from_idea_to_enforced_and_back(page, server):
    def run_pod(name, *flags):
        return server.cluster.kubectl("run", name, "--image=nginx:1.27", *flags)

    for name, role in (("author", "author"), ("approver", "approver")):
        fields = {"username": name, "role": role, "new_password": PASSWORD, "is_active": "on"}
        server.portal.submit("/admin/auth/user/add/", **fields)
    log_in(page, server, "author")
    sees(page, "Three things to do first")

    # Traffic for the replay to find.
    server.publish(chain({"plugin": "PodSecurity", "config": {"defaults": {"enforce": "baseline"}}}))
    server.portal.submit("/admin/store/release/controls/", action="approval", **{"approval-required": "on"})
    assert [run_pod("early").returncode, run_pod("tidy", "--labels=team=shop").returncode] == [0, 0]

    page.get_by_role("link", name="Write a policy").click()
    expect(page.locator("#problems")).to_have_text("None found.")
    replace_text(page, label_policy().replace("message", "mesage"))
    expect(page.locator("#problems")).to_contain_text(re.compile("Line 15: .*did you mean 'message'"))
    expect(page.locator(".ace_gutter-cell.ace_error")).to_have_text("15")
    replace_text(page, label_policy())
    expect(page.locator("#problems")).to_have_text("None found.")
    press(page, "Save draft")
    sees(page, "Saved revision 1")

    press(page, "Run")
    sees(page, "Denied: CREATE Pod default/web")
    sees(page, "The Namespace was not given")
    page.get_by_label("Look up the rest in the cluster").check()
    press(page, "Run")
    expect(page.locator("#trace")).not_to_contain_text("not given")
    press(page, "Keep as a test of require-team")
    sees(page, "It expects: fail")
    expect(page.locator("#trace")).not_to_contain_text(re.compile("not given|error"))

    wait_until(lambda: "tidy" in server.portal.get("/admin/log/decision/").text, "the decisions")
    go(page, "Releases", "Publish")
    expect(page.locator("#tests")).to_contain_text("passes")
    expect(page.locator("#impact")).to_contain_text("Newly denied: 1")
    expect(page.get_by_role("button", name="Publish", exact=True)).to_have_count(0)
    press(page, "Request approval")
    sees(page, "author asks for approval")

    log_in(page, server, "approver")
    go(page, "Releases", "Approvals")
    page.get_by_role("link", name="Approval 1").click()
    expect(page.locator("#impact")).to_contain_text("Newly denied: 1")
    press(page, "Approve")
    press(page, "Publish")
    sees(page, "Published release 2")
    server.wait_live()

    denial = run_pod("legacy").stderr
    assert "the label team is required" in denial
    [decision] = re.findall(r"decision (\w{32})", denial)
    wait_until(lambda: server.portal.get(f"/admin/log/decision/{decision}/change/").is_success, "the denial")
    log_in(page, server, "author")
    go(page, "Decisions")
    page.get_by_label("Decision", exact=True).fill(denial)
    page.keyboard.press("Enter")
    sees(page, "the label team is required")
    page.get_by_role("link", name="Request an exception").click()
    expect(page.get_by_text("/legacy")).to_be_visible()
    page.get_by_label("Reason").fill("The next chart version adds the label.")
    press(page, "Request")
    sees(page, "You cannot grant it")

    log_in(page, server, "approver")
    sees(page, "require-team/check")
    go(page, "Exceptions", "Exception requests")
    page.get_by_role("link", name="Exception request 1").click()
    press(page, "Grant and publish")
    sees(page, "Release 3 holds the exception")
    server.wait_live()
    assert [run_pod("legacy").returncode, run_pod("other").returncode] == [0, 1]

    go(page, "Compliance", "Reports")
    page.locator("a[href$='/reports/report/add/']").first.click()
    page.locator("[name=kind]").select_option("decisions")
    page.locator("[name=format]").select_option("csv")
    page.locator("[name=_save]").click()
    with page.expect_download() as download:
        page.get_by_role("link", name="Download").click()
    assert "require-team" in download.value.path().read_text()

    go(page, "Releases")
    page.get_by_role("link", name="Roll back to release 1").click()
    sees(page, "-        message: the label team is required")
    press(page, "Roll back")
    sees(page, "Release 4 has the contents of release 1")
    server.wait_live()
    assert run_pod("other").returncode == 0


def test_a_chain_is_built_and_ordered_by_mouse_and_by_keyboard(page, server):
    def expect_order(*names):
        expect(page.locator("#steps summary strong")).to_have_text(names)

    log_in(page, server, "admin", server.password)
    page.goto(f"{server.portal_url}/admin/store/chain/add/")
    page.get_by_label("Name", exact=True).fill("edge")
    names = ("AlwaysAdmit", "AlwaysDeny", "AlwaysPullImages", "DenyIngresses")
    for number, name in enumerate(names, 1):
        page.get_by_label("Search plugins and policies").fill(name)
        page.keyboard.press("Enter")
        expect_order(*names[:number])
    step = page.locator("#steps > li").last
    step.get_by_label("Ignored namespaces").fill("lab")
    step.get_by_label("Namespace", exact=True).fill("team-*")
    expect(step.get_by_label("Namespace", exact=True)).to_have_count(2)
    for summary in page.locator("#steps summary").all():
        summary.click()

    page.get_by_label("Move DenyIngresses", exact=True).press("Home")
    page.keyboard.press("ArrowDown")
    press(page, "Remove AlwaysDeny")
    expect_order("AlwaysAdmit", "DenyIngresses", "AlwaysPullImages")
    top = page.locator("#steps > li").first
    page.get_by_label("Move AlwaysPullImages", exact=True).drag_to(top, target_position={"x": 200, "y": 3})
    press(page, "Save draft")
    sees(page, "Saved revision 1")
    expect_order("AlwaysPullImages", "AlwaysAdmit", "DenyIngresses")

    page.get_by_role("link", name="History", exact=True).click()
    for line in ("team-*: warn", "- lab"):
        sees(page, line)


def test_a_text_outlasts_the_login_in_the_dark_theme(page, server):
    log_in(page, server, "admin", server.password)
    page.emulate_media(color_scheme="dark")
    page.goto(f"{server.portal_url}/admin/store/policy/add/")
    expect(page.locator("html")).to_have_css("color-scheme", "dark")
    replace_text(page, label_policy("overnight"))
    expect(page.locator("#problems")).to_have_text("None found.")
    page.context.clear_cookies(name="sessionid")
    press(page, "Save and review")
    with page.expect_popup() as opened:
        page.get_by_role("link", name="Log in again").click()
    log_in(opened.value, server, "admin", server.password)
    opened.value.close()
    press(page, "Save and review")
    sees(page, "Add ClusterPolicy/overnight")


def test_every_page_of_the_sidebar_is_open_to_the_keyboard(page, server):
    log_in(page, server, "admin", server.password)
    links = set()
    for entry in page.locator("#nav-sidebar-apps a").evaluate_all(ADDRESSES):
        page.goto(entry)
        links |= {entry, *page.locator("#section-tabs a").evaluate_all(ADDRESSES)}
    assert len(links) > 20
    for link in links:
        page.goto(link)
        expect_keyboard_access(page)


def test_a_list_and_the_account_menu_are_used_without_a_mouse(page, server):
    def choose(control, most=60):
        tab_to(page, control, most)
        page.keyboard.press("Enter")

    log_in(page, server, "admin", server.password)
    page.goto(f"{server.portal_url}/admin/people/changerecord/")
    choose(page.get_by_role("button", name="Skip to the page"), most=1)
    tab_to(page, filters := page.get_by_role("button", name="Filters"), most=20)  # past the tabs of System
    with page.expect_navigation():
        # As the header of a page with a running job does.
        page.evaluate("document.head.insertAdjacentHTML('beforeend', '<meta http-equiv=refresh content=0>')")
    expect(filters).to_be_focused()
    page.keyboard.press("Enter")
    with page.expect_navigation(url=re.compile(r"\?\w+=")):
        choose(page.locator("#changelist-filter a[href*='=']").first)

    choose(page.get_by_role("button", name="unfold_more"))
    expect(log_out := page.get_by_role("button", name="Log out")).to_be_visible()
    page.keyboard.press("Shift+Tab")
    expect(log_out).to_be_focused()
    page.get_by_role("button", name="Dark").press("Space")
    expect(page.locator("html")).to_have_css("color-scheme", "dark")


def test_the_editor_highlights_rego_inside_the_yaml(page, server):
    log_in(page, server, "admin", server.password)
    page.goto(f"{server.portal_url}/admin/store/policy/add/")
    replace_text(page, "note: |\n  not this\nrego: |\n  package a\n\n  b { not input.c }\nkind: not that")
    expect(page.locator(".ace_line .ace_keyword:not(.ace_operator)")).to_have_text(
        [":", ":", "package", "not", ":"]
    )
    expect(page.locator(".ace_line .ace_tag")).to_have_text(["note", "rego", "kind"])
