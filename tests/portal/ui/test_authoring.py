"""Writing and trying policies in Chromium, on one server with a real kube-apiserver. Any console error fails a test."""

import re

import pytest
from playwright.sync_api import expect

from admission.documents.yaml import dump_value
from admission.kube.manifest_review import manifest_review
from devtools.process import wait_until
from tests.portal.ui.browser import PATIENCE, press
from tests.support.engine import chain, pod
from tests.support.policies import label_policy

POLICIES = "/admin/store/policy/"


@pytest.fixture
def visit(guarded_cluster, page):
    page.set_default_timeout(PATIENCE)
    expect.set_options(timeout=PATIENCE)
    page.on("dialog", lambda dialog: dialog.accept())
    cookies, url = guarded_cluster.portal.cookies.items(), guarded_cluster.portal_url
    page.context.add_cookies([{"name": k, "value": v, "url": url} for k, v in cookies])
    return lambda path: page.goto(url + path)


def write(page, text):
    page.wait_for_load_state()
    page.locator(".django-ace-widget").evaluate("(widget, text) => widget.editor.setValue(text)", text)


def open_policy(page, visit, name):
    visit(f"{POLICIES}?q={name}")
    page.locator("#result_list").get_by_role("link", name=name).click()


def test_a_policy_is_edited_tried_and_tested_on_one_page(page, visit, guarded_cluster):
    text = label_policy("side-by-side")
    guarded_cluster.publish(text)
    request = manifest_review(pod("refused"), uid="1").request
    review = {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request}
    link = guarded_cluster.review(review)["status"]["message"].partition("\nDetails: ")[2]
    assert link.startswith(guarded_cluster.portal_url)
    wait_until(lambda: guarded_cluster.portal.get(link).is_success, "the decision")

    open_policy(page, visit, "side-by-side")
    expect(page.locator("#summary")).to_contain_text("1 denial in 7 days")
    expect(page.locator("#denials")).to_contain_text("Pod shop/refused")
    expect(page.get_by_role("button", name="Run", exact=True)).to_be_in_viewport()
    result, manifest = page.locator("#result"), page.get_by_label("Manifest")
    manifest.fill(dump_value(pod("shown")))
    press(page, "Run")
    expect(result).to_contain_text("Denied: CREATE Pod shop/shown")
    manifest.fill(typed := dump_value(pod("typed")))
    expect(result.get_by_text("You have edited since this run")).to_be_visible()
    press(page, "Keep as a test of side-by-side")
    expect(result).to_contain_text("It expects: fail")

    write(page, text.replace("[Pod]", "[Pdo]"))
    expect(page.locator("#problems")).to_contain_text("no kind 'Pdo'; did you mean 'Pod'?")
    press(page, "Run")
    expect(result).to_contain_text("does not cover the kind Pod; it wants Pdo")

    write(page, "# Why.\n---\n" + text.replace("Enforce", "Audit"))
    page.get_by_label("Namespace", exact=True).fill("shop, billing")
    press(page, "Save draft")
    expect(page.get_by_role("alert")).to_contain_text("give each namespace by itself")
    page.get_by_label("Namespace", exact=True).first.fill("shop")
    press(page, "Save draft")
    expect(page.locator("#summary")).to_contain_text(re.compile(r"In force\s*enforce.*warn in shop", re.S))
    expect(page.locator("#tests")).to_contain_text("shop/shown")
    expect(page.locator("#tests")).to_contain_text("to fail and deny, got fail without denying")
    expect(page.locator(".ace_editor")).to_contain_text("# Why.")
    expect(manifest).to_have_value(typed)
    visit("/admin/playground/storedtest/try/")
    expect(page.locator(".ace_editor")).to_contain_text("name: typed")


def test_the_list_shows_what_is_in_force(page, visit, guarded_cluster):
    guarded_cluster.publish(label_policy("doomed"))
    open_policy(page, visit, "doomed")
    page.get_by_role("link", name="Remove", exact=True).click()
    press(page, "Remove")
    expect(page.locator("#main")).to_contain_text("stays in force until you publish")
    visit(f"{POLICIES}?q=doomed")
    expect(page.locator("#result_list")).to_contain_text(re.compile(r"enforce\s+removal not published"))
    expect(page.locator("#total")).to_have_text(re.compile(r"^1 (of \d+ policies|policy)$"))
    page.locator("#result_list").get_by_role("link", name="doomed").click()
    page.get_by_role("link", name="History", exact=True).click()
    expect(page.get_by_role("heading", name="Revision 2")).to_be_visible()


def test_the_playground_judges_each_manifest(page, visit, guarded_cluster):
    guarded_cluster.publish(label_policy("each"))
    visit("/admin/playground/storedtest/try/")
    write(page, "---\n".join(map(dump_value, (pod("good", labels={"team": "a"}), pod("bad")))))
    press(page, "Run")
    expect(page.locator("#trace .gh-error")).to_contain_text("1 of 2 manifests denied")


def test_an_upload_names_each_bad_file(page, visit):
    visit(f"{POLICIES}upload/")
    texts = {"one.yaml": "a: [", "two.yaml": label_policy().replace("message", "mesage")}
    files = [{"name": name, "mimeType": "text/yaml", "buffer": text.encode()} for name, text in texts.items()]
    page.get_by_label("Files").set_input_files(files)
    press(page, "Upload")
    expect(page.locator(".gh-page [role=alert]")).to_contain_text(list(texts))


def test_a_chain_shows_where_a_step_enforces_and_explains_its_plugin(page, visit, guarded_cluster):
    guarded_cluster.publish(
        chain({"plugin": "DenyIngresses", "mode": "off", "namespaceModes": {"shop": "enforce"}})
    )
    visit("/admin/store/chain/")
    page.locator("#result_list tbody a").first.click()
    expect(page.locator("#steps summary")).to_contain_text("enforce in shop")
    page.locator("#steps summary").click()
    expect(page.get_by_label("Ignored namespaces")).to_have_attribute("placeholder", "For example: gateway")
    visit("/admin/store/chain/plugins/?q=ingresses")
    page.get_by_role("link", name="DenyIngresses").click()
    expect(page.locator("pre")).to_contain_text("ignoredNamespaces")


def test_a_new_policy_inherits_no_test_of_a_removed_namesake(page, visit, guarded_cluster):
    guarded_cluster.run("import", "-", input=label_policy("namesake", "first"))
    open_policy(page, visit, "namesake")
    page.get_by_label("Manifest").fill(dump_value(pod("inherited")))
    press(page, "Run")
    press(page, "Keep as a test of namesake")
    expect(page.locator("#result")).to_contain_text("It expects: fail")
    open_policy(page, visit, "namesake")
    expect(page.locator("#tests")).to_contain_text("shop/inherited")
    page.get_by_role("link", name="Remove", exact=True).click()
    with page.expect_navigation():
        press(page, "Remove")

    visit(f"{POLICIES}add/")
    write(page, label_policy("namesake", "second"))
    press(page, "Save draft")
    expect(page.locator("#main")).to_contain_text("Saved revision")
    expect(page.locator("#tests")).not_to_contain_text("shop/inherited")
