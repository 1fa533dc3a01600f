import pytest

from admission.base.errors import LookupFailed
from admission.cluster.queries import Access, Get
from admission.plugins.kit.run_levels import GUARD_NAME, LABEL, SKIPPED
from admission.releases.installed_plugins import catalogue
from admission.rule import Mode
from tests.support.engine import Answers, chain, mutate, pod, release_of, validate
from tests.support.shared import shared

STEP = {"plugin": "RunOnceDuration", "config": {"activeDeadlineSecondsOverride": 60}}


def test_the_nine_are_openshifts():
    text = shared("spec", "plugins-openshift.md").read_text()
    listed = text.partition("has 9 plugins:")[2].partition(".\n")[0].replace(",", " ").split()
    assert set(listed) == SKIPPED <= catalogue().keys()


LEVELS = {  # name: (namespace, its label, the chain's runLevels, whether the plugin runs)
    "ordinary": ("shop", None, {}, True),
    "level 0": ("shop", "0", {}, False),
    "level 1": ("shop", "1", {}, False),
    "another value": ("shop", "2", {}, True),
    **{
        name: (name, None, {}, False)
        for name in (
            "default",
            "kube-system",
            "kube-public",
            "openshift",
            "openshift-infra",
            "openshift-node",
        )
    },
    "a name that only starts alike": ("openshift-logging", None, {}, True),
    "no longer by name": ("default", None, {"namespaces": ["lab"]}, True),
    "newly by name": ("lab", None, {"namespaces": ["lab"]}, False),
}


@pytest.mark.parametrize("namespace, level, levels, runs", LEVELS.values(), ids=list(LEVELS))
def test_a_run_level_skips_only_its_plugins(namespace, level, levels, runs):
    release = release_of(chain(STEP, {"plugin": "AlwaysPullImages"}, runLevels=levels))
    cluster = Answers(namespaces={namespace: {LABEL: level} if level else {}})
    decision = mutate(release, pod(namespace=namespace, spec={"restartPolicy": "Never"}), cluster)
    assert [result.title for result in decision.results] == ["RunOnceDuration"] * runs + ["AlwaysPullImages"]


def test_the_plugin_runs_when_the_namespace_cannot_be_read():
    cluster = Answers({Get("v1", "namespaces", "", "shop"): LookupFailed("away")})
    decision = mutate(release_of(chain(STEP)), pod(spec={"restartPolicy": "Never"}), cluster)
    assert [result.title for result in decision.results] == ["RunOnceDuration"]


class Authorizer(Answers):
    def answer(self, query, deadline):
        assert isinstance(query, Access)
        return {"allowed": '"user":"root"' in query.spec and '"subresource":"run-level"' in query.spec}


def namespace(level):
    metadata = {"name": "shop", "labels": {LABEL: level} if level else {}}
    return {"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}


def test_the_validating_pass_is_skipped_too():
    release = release_of(
        chain({"plugin": "OriginPodNodeEnvironment", "config": {"defaultNodeSelector": "a=b"}})
    )
    verdicts = [validate(release, pod(), Answers(namespaces={"shop": {LABEL: n}})).allowed for n in "12"]
    assert verdicts == [True, False]


REQUESTS = {  # name: (object, request, whether the plugin runs)
    "an update that brings the label": (
        namespace("1"),
        {"operation": "UPDATE", "old": namespace(None)},
        False,
    ),
    "one that removes it": (namespace(None), {"operation": "UPDATE", "old": namespace("1")}, True),
    "a new namespace": (namespace("1"), {}, True),
    "another cluster-scoped kind": (
        namespace("1") | {"apiVersion": "project.openshift.io/v1", "kind": "ProjectRequest"},
        {"namespace": ""},
        True,
    ),
}


@pytest.mark.parametrize("manifest, request_, runs", REQUESTS.values(), ids=list(REQUESTS))
def test_an_objects_own_label(manifest, request_, runs):
    release = release_of(chain({"plugin": "ProjectRequestLimit"}))
    decision = validate(release, manifest, Authorizer(), userInfo={"username": "root"}, **request_)
    assert ("ProjectRequestLimit" in [result.title for result in decision.results]) is runs


LABELLING = {  # name: (user, old level, new level, subresource, allowed)
    "set": ("dev", None, "1", "", False),
    "set through status": ("dev", None, "0", "status", False),
    "lowered": ("dev", "1", "0", "", False),
    "set with the right": ("root", None, "1", "", True),
    "kept": ("dev", "1", "1", "", True),
    "removed": ("dev", "1", None, "", True),
    "a value that means nothing": ("dev", None, "7", "", True),
}


@pytest.mark.parametrize("user, old, new, subresource, allowed", LABELLING.values(), ids=list(LABELLING))
def test_only_authorised_users_set_the_label(user, old, new, subresource, allowed):
    release = release_of(chain(STEP, scope={"rules": [{"resources": ["pods"]}]}))
    request = {"operation": "UPDATE", "old": namespace(old), "subResource": subresource}
    assert (
        validate(release, namespace(new), Authorizer(), userInfo={"username": user}, **request).allowed
        is allowed
    )


NAMING = {  # name: (user, the new namespace, the chain's runLevels, allowed)
    "one of OpenShift's": ("dev", "openshift-node", {}, False),
    "with the right": ("root", "openshift-node", {}, True),
    "an ordinary one": ("dev", "openshift-logging", {}, True),
    "one of the chain's": ("dev", "lab", {"namespaces": ["lab"]}, False),
    "one that the chain leaves out": ("dev", "openshift", {"namespaces": ["lab"]}, True),
}


@pytest.mark.parametrize("user, name, levels, allowed", NAMING.values(), ids=list(NAMING))
def test_only_authorised_users_take_a_name_with_a_run_level(user, name, levels, allowed):
    release, new = release_of(chain(STEP, runLevels=levels)), namespace(None) | {"metadata": {"name": name}}
    assert validate(release, new, Authorizer(), userInfo={"username": user}).allowed is allowed
    assert validate(
        release, new, Authorizer(), userInfo={"username": user}, operation="UPDATE", old=new
    ).allowed


@pytest.mark.parametrize(
    "strictness, modes",
    [
        ({"mode": "off"}, []),
        ({"mode": "audit"}, [Mode.AUDIT]),
        ({"mode": "audit", "namespaceModes": {"shop": "enforce"}}, [Mode.ENFORCE]),
    ],
)
def test_the_guard_is_as_strict_as_the_steps_it_guards(strictness, modes):
    steps = release_of(chain(STEP | strictness)).steps
    assert [step.strictness.mode for step in steps if step.name == GUARD_NAME] == modes
