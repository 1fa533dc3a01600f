"""The chain editor's forms."""

import pytest

from admission.kube.review import Phase
from admission.releases.apiserver_configs.presets import PRESETS, preset_chain
from admission.releases.installed_plugins import catalogue
from portal.clusters.models import only_cluster
from portal.store.models import Chain
from portal.store.releases import live_release
from tests.portal.ui.rig import draft, fields_of, labeller, live, text_of
from tests.support.engine import chain
from tests.support.policies import label_policy

ADD = "/admin/store/chain/add/"
WRITTEN = """\
# Keep this comment.
apiVersion: gatehouse.dev/v1
kind: Chain
metadata: {name: default, labels: {owner: platform}}
spec:
  priority: 0
  runLevels: {namespaces: [infra]}
  scope: {objectSelector: {matchLabels: {a: b}}}
  steps:
    - {plugin: DenyIngresses, config: {ignoredNamespaces: []}, mode: off}
    - plugin: PodSecurity
      namespaceModes: {lab: off}
      config: {kind: PodSecurityConfiguration, defaults: {enforce: baseline}}
    - {policy: require-team, failurePolicy: Ignore}
"""


@pytest.fixture
def editor(author):
    _, entry = draft(label_policy(), WRITTEN)
    url = f"/admin/store/chain/{entry.pk}/change/"
    return url, fields_of(author.get(url))


def stored():
    return Chain.objects.get().draft


def test_an_untouched_chain_keeps_its_text(author, editor):
    assert author.post(*editor).status_code == 302
    assert (stored().number, stored().text) == (1, WRITTEN)


def test_an_edit_changes_only_what_was_edited(author, editor):
    url, fields = editor
    expected = stored().document().body
    ingresses, security, policy = expected["spec"]["steps"]
    first, second, third = fields["step"]
    edits = {
        "step": [third, second, first],
        f"{second}-config.defaults.warn": "restricted",
        f"{second}-config.exemptions.namespaces": " a \r\n\r\nb",
        f"{third}-failurePolicy": "",
        f"{third}-namespaceModes-namespace": "team-*",
        f"{third}-namespaceModes-mode": "audit",
    }
    author.post(url, fields | edits)
    security["config"]["defaults"]["warn"] = "restricted"
    security["config"]["exemptions"] = {"namespaces": ["a", "b"]}
    policy = {"policy": "require-team", "namespaceModes": {"team-*": "audit"}}
    expected["spec"]["steps"] = [policy, security, ingresses]
    assert stored().document().body == expected


def test_a_mistake_shows_at_its_step_and_the_form_is_kept(author, editor):
    url, fields = editor
    added = fields_of(author.get("/admin/store/chain/step/?plugin=EnforcePodAnnotations"))
    [key] = added["step"]
    fields = fields | added | {"step": [*fields["step"], key]}
    for annotations, told in (("", "config"), ("a: [", "not valid YAML")):
        page = author.post(url, fields | {f"{key}-config.annotations": annotations})
        assert [told in text_of(page), "see step 4, EnforcePodAnnotations" in text_of(page)] == [True, True]
    author.post(url, fields_of(page) | {f"{key}-config.annotations": "team: {oneOf: [shop]}"})
    assert stored().document().body["spec"]["steps"][3]["config"] == {
        "annotations": {"team": {"oneOf": ["shop"]}}
    }


def test_two_editors_get_a_conflict(author, editor):
    url, fields = editor
    draft(chain())
    page = author.post(url, fields)
    assert ("saved revision 2 while you were editing" in text_of(page), stored().number) == (True, 2)
    assert fields_of(page)["step"] == fields["step"]


@pytest.mark.parametrize("preset", PRESETS)
def test_a_preset_is_saved_whole(author, preset):
    reply = author.post(ADD, fields_of(author.get(ADD, {"preset": preset})))
    assert reply.status_code == 302, [step.errors for step in reply.context["form"].steps if step.errors]
    assert stored().document().body == preset_chain(preset)


def test_every_plugins_untouched_form_sets_nothing(author):
    steps = [{"plugin": name, "mode": "off"} for name in catalogue()]
    rows = [fields_of(author.get("/admin/store/chain/step/", {"plugin": name})) for name in catalogue()]
    fields = {name: value for row in rows for name, value in row.items()}
    keys = [row["step"][0] for row in rows]
    fields |= {"step": keys} | {f"{key}-mode": "off" for key in keys}
    form = author.post(ADD, fields_of(author.get(ADD)) | fields).context["form"]
    assert [step.value() for step in form.steps if step.is_valid()] == steps


def test_two_mutators_on_one_path_are_pointed_out(author, log):
    live(labeller("a", tier="gold"), labeller("b", tier="tin"), chain({"policy": "a"}, {"policy": "b"}))
    log.add(rules=live_release(only_cluster()), phase=Phase.MUTATE)
    log.flush()
    page = text_of(author.get(f"/admin/store/chain/{Chain.objects.get().pk}/change/"))
    assert "<code>/metadata/labels/tier</code>: <strong>b/rule</strong> overwrote <strong>a/rule" in page
    [found] = author.get(f"/api/v1/chains/{Chain.objects.get().pk}/overwrites/").json()
    assert (found["path"], found["second"], found["calls"]) == ("/metadata/labels/tier", "b/rule", 1)


def test_a_new_chains_yaml_starts_from_a_text_that_can_be_saved(admin_client):
    fields = fields_of(admin_client.get(f"{ADD}?yaml"))
    assert admin_client.post("/admin/store/chain/check/", fields).json()["problems"] == []
    admin_client.post(f"{ADD}?yaml", fields)
    assert [str(step) for step in Chain.objects.get().steps.all()] == ["PodSecurity"]
