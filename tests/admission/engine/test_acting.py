"""When a step may write, leave work for later or wait on a lookup, and what ends a chain."""

from dataclasses import replace

import pytest

from admission.base.errors import Invalid
from admission.cluster.queries import Access, Get, Read, Write
from admission.documents.schema import Spec
from admission.engine.decide import decide
from admission.engine.reply import response
from admission.kube.manifest_review import manifest_review
from admission.kube.review import Phase
from admission.plugin import Advice, Afterwards, Plugin, RefusalStatus
from admission.releases import chains, plugin_objects
from admission.rule import Stage, Status, Violation
from admission.targets import EVERYTHING
from tests.support.engine import Answers, chain, pod, release_of, validate

WRITE = Write("v1", "configmaps", "shop", "usage", "{}")
LOOKUP = Get("v1", "configmaps", "shop", "a")
TERMINATING = RefusalStatus(403, "Forbidden", {"causes": [{"reason": "NamespaceTerminating"}]})


class Preset(Spec):
    api_version: str
    kind: str
    metadata: dict
    spec: dict[str, int]


class Config(Spec):
    presets: tuple[Preset, ...] = ()


def reserve(review, config, door):
    if door.write(WRITE)["written"]:
        yield Afterwards({"kind": "note"})


def look_up(review, config, door):
    yield Advice(door.ask(LOOKUP))


def list_presets(review, config, door):
    return [Advice(f"{preset.metadata['namespace']}/{preset.metadata['name']}") for preset in config.presets]


@pytest.fixture(autouse=True)
def plugins(monkeypatch):
    base = Plugin(name="", summary="", config=Config, targets=lambda _: [EVERYTHING])
    made = {
        "Quota": replace(base, validate=reserve, writes=True, stage=Stage.QUOTA),
        "Deny": replace(base, validate=lambda *_: [Violation("no")]),
        "Detailed": replace(base, validate=lambda *_: [Violation("no"), TERMINATING]),
        "Later": replace(
            base,
            validate=lambda *_: [Afterwards({"kind": "patch", "resource": "services", "name": "jenkins"})],
        ),
        "Live": replace(base, validate=look_up, reads=lambda _: [Read("v1", "configmaps")]),
        "Cached": replace(base, validate=look_up, reads=lambda _: [Read("v1", "configmaps", cached=True)]),
        "Presets": replace(base, validate=list_presets, collects=("PodPreset", "presets")),
    }
    monkeypatch.setattr(chains, "find_plugin", made.__getitem__)
    monkeypatch.setattr(plugin_objects, "catalogue", lambda: made)


ACTING = {  # name: (steps, request fields, may write, written, work left)
    "enforcing": ([{"plugin": "Quota"}], {}, True, True, True),
    "outside the webhook": ([{"plugin": "Quota"}], {}, False, False, True),
    "dry run": ([{"plugin": "Quota"}], {"dryRun": True}, True, False, False),
    "warn": ([{"plugin": "Quota", "mode": "warn"}], {}, True, False, False),
    "audit": ([{"plugin": "Quota", "mode": "audit"}], {}, True, False, False),
    "refused already": ([{"plugin": "Deny"}, {"plugin": "Quota"}], {}, True, False, False),
}


@pytest.mark.parametrize("steps, fields, may_write, written, left", ACTING.values(), ids=list(ACTING))
def test_only_an_acting_step_writes(steps, fields, may_write, written, left):
    cluster = Answers({WRITE: {"written": True, "object": {}}})
    review = manifest_review(pod(), Phase.VALIDATE).replace(**fields)
    decision = decide(release_of(chain(*steps)), review, cluster, may_write=may_write)
    assert cluster.asked == ([WRITE] if written else [])
    assert decision.results[-1].writes == (WRITE,)
    assert decision.effects == ([{"kind": "note"}] if left else [])


def test_quota_steps_end_the_merged_order():
    release = release_of(chain({"plugin": "Quota"}, name="a"), chain({"plugin": "Deny"}, name="b"))
    assert [result.title for result in validate(release, pod()).results] == ["Deny", "Quota"]


def test_a_step_after_a_quota_step_is_refused():
    with pytest.raises(Invalid, match=r"spec.steps\[1\]: the step comes after Quota"):
        release_of(chain({"plugin": "Quota"}, {"plugin": "Deny"}))


@pytest.mark.parametrize(
    "plugin, mode, status",
    [("Live", "audit", Status.DEFERRED), ("Cached", "audit", Status.PASS), ("Live", "warn", Status.PASS)],
)
def test_an_audit_step_that_needs_io_is_deferred(plugin, mode, status):
    cluster = Answers({LOOKUP: "found"})
    release = release_of(chain({"plugin": plugin, "mode": mode}))
    decision = decide(release, manifest_review(pod(), Phase.VALIDATE), cluster, audit_seconds=5)
    assert (decision.results[0].status, bool(cluster.asked)) == (status, status is Status.PASS)


def preset(name, **spec):
    return {
        "apiVersion": "settings.k8s.io/v1alpha1",
        "kind": "PodPreset",
        "metadata": {"name": name},
        "spec": spec,
    }


def test_a_plugin_collects_documents_of_its_kind():
    inline = preset("inline") | {"metadata": {"name": "inline", "namespace": "shop"}}
    release = release_of(chain({"plugin": "Presets", "config": {"presets": [inline]}}), preset("apart"))
    assert validate(release, pod()).results[0].outcome.warnings == ("shop/inline", "default/apart")


def test_such_a_document_is_checked_by_itself():
    with pytest.raises(Invalid, match=r"spec\.size: "):
        release_of(preset("apart", size="large"))


def test_a_refusals_details_reach_the_client():
    details = {"causes": [{"reason": "NamespaceTerminating"}]}
    assert (
        response(validate(release_of(chain({"plugin": "Detailed"})), pod()))["status"]["details"] == details
    )


def test_a_users_extra_is_no_part_of_a_recorded_access_review():
    assert Access('{"extra":{"token":["x"]},"user":"a"}').key == Access('{"user":"a"}').key


def test_work_that_is_not_carried_out_is_named_in_the_result():
    decision = validate(release_of(chain({"plugin": "Later", "mode": "audit"})), pod())
    note = decision.results[0].outcome.note
    assert (note, decision.effects) == ("its work after the verdict: patch services jenkins", [])
