"""A manifest from a file may hold anything. No plugin answers that with a crash."""

from dataclasses import replace

import pytest

from admission.cluster.door import Door
from admission.cluster.no_cluster import NoCluster
from admission.documents.schema import Spec
from admission.engine.decide import decide
from admission.kube.manifest_review import manifest_review
from admission.kube.review import Phase
from admission.plugin import Plugin
from admission.values import with_value
from tests.admission.plugins.all_tables import TABLES
from tests.admission.plugins.examples import Example, messages
from tests.admission.plugins.world import pod_with
from tests.support.engine import chain, pod, release_of

JUNK = "x", 7, 1.5, True, None, [["x"]], {"a": {}}


def paths(value, path=()):
    children = value.items() if type(value) is dict else enumerate(value) if type(value) is list else ()
    for key, child in children:
        yield (*path, key)
        yield from paths(child, (*path, key))


def spoilt(name):
    """Each field of the plugin's examples, once for each kind of request, with each kind of junk."""
    seen = set()
    for example in TABLES[name].values():
        route = manifest_review(example.manifest, **example.request).route
        if fresh := [path for path in paths(example.manifest) if (route, path) not in seen]:
            seen.update((route, path) for path in fresh)
            release = release_of(chain({"plugin": name, "config": example.config}))
            for path in fresh:
                for junk in JUNK:
                    yield release, path, replace(example, manifest=with_value(example.manifest, path, junk))


@pytest.mark.parametrize("name", TABLES)
def test_no_field_of_the_wrong_type_crashes_it(name):
    crashes = set()
    for release, path, example in spoilt(name):
        for phase in Phase:
            review = manifest_review(example.manifest, phase, **example.request)
            results = decide(release, review, example.cluster or NoCluster()).results
            crashes |= {path for result in results if "the step crashed" in result.outcome.message}
    assert not crashes


NAMED = {
    "spec: this is text; give a map": ("DefaultTolerationSeconds", pod() | {"spec": "x"}, {}),
    "spec.tolerations[0].key: this is a list; give text": ("DefaultTolerationSeconds", pod(labels={"spec": "a"}, spec={"volumes": [{"image": {}}], "tolerations": [{"key": ["a"]}]}), {}),
    "spec.containers[0].image: this is a map; give text": ("AlwaysPullImages", pod(), {"operation": "UPDATE", "old": pod_with(containers=[{"image": {}}])}),
}  # fmt: skip


@pytest.mark.parametrize("message", NAMED)
def test_the_field_is_named(message):
    name, obj, request = NAMED[message]
    assert messages(Example(obj, request=request).mutated(name)) == [message]


def test_a_plugins_own_fault_stays_a_crash():
    plugin = Plugin(
        name="Faulty", summary="", config=Spec, targets=lambda _: [], validate=lambda *_: [len(7)]
    )
    with pytest.raises(TypeError):
        plugin.compile({}).rules[0].evaluate(manifest_review(pod()), Door(NoCluster()))
