"""Logins through a real OpenID Connect provider, and the roles that its groups give."""

import sys
from pathlib import Path

import httpx
import pytest

from admission.base.errors import PolicyError
from devtools.environment import clean_environment
from devtools.gatehouse import Portal
from devtools.process import Process, free_port
from portal.people.groups import grant_for

GROUPS = """
platform: administrator
everyone: viewer
shop-devs: author in shop, shop-test
"CN=Lab,OU=Teams": author in lab
policy-team: author
"""

GRANTS = {
    "no group": (["other"], "", []),
    "namespaces add up": (["shop-devs", "CN=Lab,OU=Teams"], "author", ["lab", "shop", "shop-test"]),
    "a lower role does not widen": (["everyone", "shop-devs"], "author", ["shop", "shop-test"]),
    "the same role does": (["policy-team", "shop-devs"], "author", []),
    "the highest counts": (["shop-devs", "platform"], "administrator", []),
}


@pytest.mark.parametrize("groups, role, namespaces", GRANTS.values(), ids=list(GRANTS))
def test_groups_give_a_role(settings, groups, role, namespaces):
    settings.OIDC_GROUPS = GROUPS
    assert grant_for(groups) == (role, namespaces, [])


BAD_MAPPINGS = {
    "": "maps no group",
    "devs=author": "maps no group",
    "{devs: autor}": "did you mean 'author'",
    "{devs: author in}": "this is no role",
    "{devs: author in shop, lab}": "lab: this is no role",
    "{devs: administrator in shop}": "cannot be limited",
}


@pytest.mark.parametrize("text, why", BAD_MAPPINGS.items())
def test_a_bad_mapping_is_named(settings, text, why):
    settings.OIDC_GROUPS = text
    with pytest.raises(PolicyError, match=f"GATEHOUSE_OIDC_GROUPS.*{why}"):
        grant_for([])


@pytest.fixture(scope="module")
def provider(tmp_path_factory):
    port = free_port()
    command = [Path(sys.executable).with_name("oidc-provider-mock"), "-p", str(port)]
    with (
        Process(command, tmp_path_factory.mktemp("oidc") / "log", env=clean_environment()) as process,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False) as client,
    ):
        process.wait_ready(lambda: client.get("/").is_success, ignore=(httpx.TransportError,))
        yield client


@pytest.fixture(scope="module")
def server(new_gatehouse, provider):
    variables = {"ISSUER": str(provider.base_url), "CLIENT_ID": "a", "CLIENT_SECRET": "b", "GROUPS": GROUPS}
    return new_gatehouse(env={f"GATEHOUSE_OIDC_{name}": value for name, value in variables.items()})


@pytest.fixture
def log_in(server, provider):
    def run(subject, answer=None, **claims):
        provider.put(f"/users/{subject}", json=claims).raise_for_status()
        with Portal(server.portal_url) as browser:
            browser.get("/admin/login/")
            asked = browser.post(
                "/accounts/oidc/sso/login/", data={"csrfmiddlewaretoken": browser.cookies["csrftoken"]}
            )
            page = browser.post(asked.url, data=answer or {"sub": subject})
            return page, browser.get("/admin/auth/user/")

    return run


@pytest.mark.servers
def test_each_login_sets_the_role_anew(log_in):
    page, users = log_in("1", preferred_username="dev", groups=["platform"])
    assert (page.url.path, users.url.path, users.status_code) == ("/admin/", "/admin/auth/user/", 200)
    assert log_in("1", preferred_username="dev", groups="shop-devs")[1].status_code == 403
    page, users = log_in("1", preferred_username="dev", groups=[])
    assert ("None of your groups" in page.text, users.url.path) == (True, "/admin/login/")


@pytest.mark.servers
def test_a_name_takes_over_no_account(log_in, server):
    page, users = log_in("2", preferred_username="admin", groups=["everyone"])
    assert (page.url.path, users.status_code) == ("/admin/", 403)
    assert "admin-d4735e3a" in server.portal.get("/admin/auth/user/").text


@pytest.mark.servers
def test_a_stranger_and_a_cancelled_login_make_no_user(log_in, server):
    assert "None of your groups" in log_in("stranger")[0].text
    assert "did not succeed" in log_in("stranger", {"action": "deny"}, groups=["platform"])[0].text
    assert "stranger" not in server.portal.get("/admin/auth/user/").text


@pytest.mark.servers
def test_the_button_and_the_pages_work_in_a_browser(server, provider, page):
    provider.put("/users/3", json={"email": "ops@example.com", "groups": ["platform"]})
    # The provider's own page loads its styles from elsewhere.
    page.route(lambda url: not url.startswith("http://127.0.0.1:"), lambda route: route.fulfill(body=""))
    page.goto(f"{server.portal_url}/admin/people/token/add/")
    page.get_by_role("button", name="Log in with single sign-on").click()
    page.fill("input[name=sub]", "3")
    page.press("input[name=sub]", "Enter")
    page.fill("#id_name", "laptop")
    page.click("[name=_save]")
    assert page.inner_text("#secret").startswith("gatehouse_")
