"""Every preset and example can be replayed, as a draft and as a release that has been live.

tests/admission/plugins/test_catalogue.py does the same for each plugin's own examples.
"""

import json

import pytest

from admission.documents.kinds import Role
from admission.plugins.kit.run_levels import GUARD_NAME, LABEL
from admission.releases.apiserver_configs.presets import PRESETS, preset_chain
from admission.releases.installed_plugins import catalogue
from admission.replay.plans import Plans
from admission.replay.text import sections
from devtools.environment import clean_environment
from devtools.warm import run_warm
from portal.people.access import local_access
from portal.store.starters import starters
from tests.admission.plugins.world import World
from tests.admission.replay.policies import requires
from tests.admission.replay.recording import Recording, counts, release
from tests.support.engine import chain, pod
from tests.support.shared import ROOT

EXAMPLES = [path.read_text() for path in sorted(ROOT.glob("examples/*.yaml")) if path.name != "pod.yaml"]
RELEASES = {
    **{name: [preset_chain(name)] for name in PRESETS},
    **{f"{name} with built-in": [preset_chain(name, with_built_in=True)] for name in PRESETS},
    "every plugin, off": [
        chain(*({"plugin": name, "mode": "off"} for name in catalogue() if "Quota" not in name))
    ],
    "examples": EXAMPLES,
    "starters": list(starters(local_access(), list(Role)).values()),
}


def namespace(**labels):
    return {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "new", "labels": labels}}


@pytest.mark.parametrize("documents", RELEASES.values(), ids=list(RELEASES))
def test_a_replay_agrees_with_the_release_when_it_is_live(documents):
    before, under = Recording(), Recording(*documents, cluster=World())
    for recording in (before, under):
        recording.send(pod(), pod("private", spec={"hostPID": True}), namespace())
    denied = sum(not decision.allowed for decision in under.decisions)
    added, removed = before.replay(*documents, live=World()), under.replay()
    assert (added["newly_denied"], removed["newly_allowed"]) == (denied, denied)
    assert counts(under.replay(*documents)) == {"total": 3}
    assert counts(under.replay(requires(), current=[])) == {"total": 3, "newly_denied": 2}
    assert len(Plans(under.release).steps_not_in(Plans(release()))) == len(under.release.steps)


def test_a_preset_leaves_open_only_what_it_would_have_to_look_up():
    applied = {"kubectl.kubernetes.io/last-applied-configuration": "{}"}
    container = {"name": "app", "image": "nginx:1.27", "env": [{"name": "DB_PASSWORD", "value": "hunter2"}]}
    objects = [pod("web", "shop", annotations=applied, spec={"containers": [container]})]
    for kind in ("Secret", "ConfigMap"):
        metadata = {"name": "db", "namespace": "shop", "annotations": applied}
        objects.append({"apiVersion": "v1", "kind": kind, "metadata": metadata, "data": {"a": "Yg=="}})
    recording = Recording().send(*objects)
    assert counts(recording.replay(preset_chain("kube"), live=World())) == {"total": 3, "newly_denied": 1}
    [section] = sections(recording.replay(preset_chain("kube")))
    assert (section.title, section.number) == ("Unknown", 3)
    assert section.remedy == "The log holds only what was looked up at the time."


def test_the_guard_of_run_levels_is_replayed_like_any_step():
    recording = Recording().send(namespace(**{LABEL: "0"}))
    result = recording.replay(preset_chain("kube"), live=World())
    assert (counts(result), list(result["by_rule"])) == ({"total": 1, "newly_denied": 1}, [GUARD_NAME])


def test_the_command_replays_a_preset_before_and_after_it_is_live(tmp_path):
    def run(*arguments, input=""):
        env = clean_environment(GATEHOUSE_DATA_DIR=str(tmp_path / "data"))
        done = run_warm(arguments, env=env, cwd=tmp_path, input=input)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def unseen(text):
        return json.loads(run("replay", "-", "-o", "json", input=text))["not_seen"]

    preset, other = run("preset", "kube"), json.dumps(requires(kinds=["CronTab"]))
    run("import", "-", input=other)
    assert GUARD_NAME in {step for row in unseen(preset) for step in row["steps"]}
    run("import", "-", "--publish", input=preset)
    assert unseen(other) == []  # the preset's hooks cover every kind
