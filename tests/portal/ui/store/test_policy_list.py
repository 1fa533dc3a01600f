"""What the list says is in force, its search, and slips that would enforce nowhere."""

import re

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.utils.html import strip_tags

from admission.base.errors import Invalid
from admission.documents.annotations import TITLE
from admission.documents.kinds import API_VERSION, Role
from admission.documents.yaml import dump_value
from admission.plugins.kit.examples import example_configs
from admission.releases.installed_plugins import catalogue
from portal.people.access import local_access
from portal.store.drafts import remove_entries
from portal.store.editing import problems_in
from portal.store.models import Chain, Entry
from portal.store.slips import likely_slips
from tests.portal.ui.rig import draft, fields_of, live, rule_policy, text_of
from tests.support.engine import chain, documents
from tests.support.policies import label_policy

LIST = "/admin/store/policy/"
POLICY = label_policy()


def column(client, name, **query):
    cells = re.findall(rf'<t[dh] class="field-{name} .*?</t[dh]>', client.get(LIST, query).text, re.S)
    return [" ".join(strip_tags(cell).split()) for cell in cells]


def settings(**spec):
    body = {"apiVersion": API_VERSION, "kind": "PolicySettings", "metadata": {"name": "s"}}
    return body | {"spec": {"policy": "require-team", **spec}}


IN_FORCE = {  # name: (the imports that are published, what the list says)
    "its own mode": ([[POLICY.replace("Enforce", "Audit")]], "audit"),
    "a stored mode": ([[POLICY, settings(mode="warn")]], "warn"),
    "its step is off": (
        [[POLICY, settings(mode="enforce"), chain({"policy": "require-team", "mode": "off"})]],
        "off",
    ),
    "taken out of its chain": (
        [[POLICY, chain({"policy": "require-team"})], [chain()]],
        "off as no chain names it",
    ),
    "one namespace": (
        [[POLICY, settings(mode="off", namespaceModes={"shop": "enforce"})]],
        "enforce in shop off elsewhere",
    ),
}


@pytest.mark.parametrize("imports, shown", IN_FORCE.values(), ids=list(IN_FORCE))
def test_the_list_has_the_modes_of_the_live_release(admin_client, imports, shown):
    for sources in imports:
        live(*sources)
    draft(label_policy(label="later"), settings(mode="enforce"))
    assert column(admin_client, "in_force") == [shown]


def test_a_removed_policy_leaves_the_list_once_it_is_not_in_force_and_keeps_its_history(admin_client):
    [entry] = draft(POLICY)
    assert column(admin_client, "in_force") == ["no"]
    remove_entries([entry], author=local_access())
    assert column(admin_client, "in_force") == []
    assert "the label team is required" in admin_client.get(f"{LIST}{entry.pk}/history/").text


@pytest.mark.parametrize("query", ["pinned IMAGES", "shop/own", "Policy/shop", "shop draft"])
def test_search_finds_what_the_table_shows(admin_client, query):
    titled = rule_policy("own", namespace="shop", validate={"deny": {}})
    titled["metadata"]["annotations"] = {TITLE: "Pinned images"}
    draft(titled, POLICY)
    assert column(admin_client, "namespace", q=query) == ["shop"]
    assert "1 of 2 policies" in admin_client.get(LIST, {"q": query}).text


@pytest.mark.parametrize("name, fix", [("shop, billing", "by itself"), ("Payments", "mean 'payments'")])
def test_a_mode_for_a_namespace_that_cannot_exist_is_refused(name, fix):
    modes = {"namespaceModes": {name: "enforce"}}
    for sources in ([POLICY, settings(**modes)], [chain({"plugin": "AlwaysDeny", **modes})]):
        with pytest.raises(Invalid, match=fix):
            live(*sources)
    assert not Entry.objects.exists()


SLIPS = {
    "kinds: [Pdo]": "did you mean 'Pod'?",
    "kinds: [pods]": "did you mean 'Pod'?",
    "kinds: [apps/v1/Deploment]": "did you mean 'Deployment'?",
    "kinds: [Pod], namespaces: [Shop]": "did you mean 'shop'?",
    "kinds: [Pod/exec, 'Config*', Route, example.com/v1/Pdo], namespaces: ['team-*']": None,
}


@pytest.mark.parametrize("resources, fix", SLIPS.items())
def test_what_can_match_nothing_is_warned_of(resources, fix):
    text = re.sub(r"kinds: \[Pod\]", "placeholder", POLICY)
    text = re.sub(r"resources:\s+\{?placeholder\}?", f"resources: {{{resources}}}", text)
    assert [slip.fix for slip in likely_slips(documents(text)[0])] == ([fix] if fix else [])


def test_the_editor_also_asks_about_a_kind_that_is_like_no_other():
    [warning] = problems_in(POLICY.replace("[Pod]", "[Widget]"), [Role.POLICY])["warning"]
    assert warning.cause == "Kubernetes has no kind 'Widget'"


def test_an_upload_speaks_of_no_flag(admin_client):
    draft(POLICY, settings(mode="warn"))
    call = {"name": "a", "apiCall": {"service": {"url": "https://owners.example.com/"}}}
    calling = rule_policy("require-team", context=[call], validate={"deny": {}})
    file = SimpleUploadedFile("a.yaml", dump_value(calling).encode())
    told = [
        str(one)
        for one in admin_client.post(f"{LIST}upload/", {"files": [file]}, follow=True).context["messages"]
    ]
    assert ("to allow owners.example.com" in str(told), "--" in str(told)) == (True, False)


def test_a_chain_keeps_its_comments_through_the_form(admin_client):
    head = f"# Ours.\napiVersion: {API_VERSION}\nkind: Chain\nmetadata:\n  name: c\nspec:\n  steps:\n"
    first, second = "  # First.\n  - plugin: AlwaysAdmit\n", "  - plugin: AlwaysDeny  # Second.\n"
    [entry] = draft(head + first + second)
    url = f"/admin/store/chain/{entry.pk}/change/"
    fields = fields_of(admin_client.get(url))
    admin_client.post(url, fields | {"step": fields["step"][::-1], f"{fields['step'][0]}-mode": "warn"})
    assert Chain.objects.get().draft.text == f"{head}{second}{first}    mode: warn\n"


@pytest.mark.parametrize("name", catalogue())
def test_each_plugin_with_settings_has_an_example_that_compiles(name):
    plugin = catalogue()[name]
    assert (name in example_configs()) == bool(plugin.config.model_fields.keys() - {"api_version", "kind"})
    plugin.compile(example_configs().get(name))


def test_a_plugins_page_has_its_description_and_settings(admin_client):
    page = text_of(admin_client.get("/admin/store/chain/plugins/", {"name": "ExternalIPRanger"}))
    assert "External IP network CIDRs" in page
    assert admin_client.get("/admin/store/chain/plugins/", {"name": "None"}).status_code == 404
