"""What Git manages, and the holds that outlast its imports."""

import pytest

from admission.base.errors import Invalid
from admission.rule import Mode
from portal.clusters.models import only_cluster
from portal.people.access import NotPermitted
from portal.store import approvals, holds, publishing
from portal.store.drafts import draft_contents, remove_entries, take_from_source
from portal.store.models import Entry
from portal.store.releases import live_number, live_release
from tests.portal.store.rig import (
    ADMIN,
    APPROVER,
    AUTHOR,
    GIT,
    LOCAL,
    allowed,
    live_steps,
    publish,
    store,
)
from tests.support.clusters import context
from tests.support.engine import chain
from tests.support.policies import label_policy


def push(*sources, by=GIT):
    return store(by, *sources, publish=True, prune=True)


def resume(**options):
    return holds.resume(context(), by=ADMIN, **options)


@pytest.mark.parametrize("who", [AUTHOR, ADMIN, LOCAL], ids=["author", "administrator", "local"])
def test_what_a_source_manages_is_read_only_elsewhere(who):
    push(label_policy())
    with pytest.raises(NotPermitted, match="managed by the source 'git'"):
        store(who, label_policy(label="other"))
    with pytest.raises(NotPermitted, match="managed by the source 'git'"):
        remove_entries(Entry.objects.all(), author=who)


def test_only_an_administrator_takes_an_entry_from_its_source():
    push(label_policy())
    with pytest.raises(NotPermitted):
        take_from_source(Entry.objects.get(), by=APPROVER)
    take_from_source(Entry.objects.get(), by=ADMIN)
    assert store(AUTHOR, label_policy(label="other"), publish=True).release


def test_pruning_removes_only_what_that_source_no_longer_holds():
    store(AUTHOR, label_policy("portal"), publish=True)
    push(label_policy("a"), label_policy("b"), chain({"policy": "b"}))
    report = push(label_policy("a"))
    assert sorted(report.lines) == ["removed  Chain/default", "removed  ClusterPolicy/b"]
    assert live_steps() == ["a", "portal"]
    assert (
        push(label_policy("a")).summary
        == "1 document: 0 new, 0 changed, 1 unchanged. Nothing to publish: release 3 stays live."
    )
    store(AUTHOR, label_policy("b"))
    assert Entry.objects.get(name="b").source == ""


def test_a_removal_that_was_left_as_a_draft_goes_with_the_next_release():
    push(label_policy("a"), label_policy("b"))
    store(GIT, label_policy("a"), prune=True)
    assert live_steps() == ["a", "b"]
    push(label_policy("a"))
    assert live_steps() == ["a"]


NO_PRUNING = {
    "no documents": (GIT, (), "would remove all of 'git'"),
    "no source": (AUTHOR, (label_policy("c"),), "needs a source"),
    "a mistake": (GIT, (label_policy("a").replace("kinds", "kind"),), "kind"),
    "a chain that still names it": (GIT, (label_policy("a"), chain({"policy": "b"})), "no policy 'b'"),
}


@pytest.mark.parametrize("by, sources, why", NO_PRUNING.values(), ids=list(NO_PRUNING))
def test_a_doubtful_import_prunes_nothing(by, sources, why):
    push(label_policy("a"), label_policy("b"))
    with pytest.raises(Invalid, match=why):
        push(*sources, by=by)
    assert len(draft_contents().revisions) == 2


def test_a_pin_holds_and_resuming_publishes_what_came_meanwhile():
    push(label_policy("a"), label_policy("old"))
    push(label_policy("a"), label_policy("old"), label_policy("bad"))
    holds.pin(context(), 1, by=ADMIN)
    push(label_policy("a", "typo"), label_policy("old"), label_policy("bad"))
    report = push(label_policy("a"), label_policy("new"))
    assert "admin has pinned release 3, and the changes wait" in report.summary
    store(AUTHOR, label_policy("draft"))
    for attempt in (
        lambda: publish(ADMIN, "draft"),
        lambda: publishing.roll_back(context(), 2, author=APPROVER),
    ):
        with pytest.raises(Invalid, match="admin has pinned release 3"):
            attempt()
    assert (live_number(only_cluster()), live_steps()) == (3, ["a", "old"])
    assert resume().route == "resumed"
    assert live_steps() == ["a", "new"]
    assert [change.entry.name for change in publishing.unpublished()] == ["draft"]
    assert publish(AUTHOR).number == 5


def test_resuming_publishes_nothing_that_lacks_its_approval():
    approvals.set_approval_required(True, by=ADMIN)
    holds.pin(context(), 0, by=ADMIN)
    assert push(label_policy()).approval
    assert resume() is None


def test_resuming_can_leave_what_came_as_drafts():
    holds.pin(context(), 0, by=ADMIN)
    push(label_policy())
    assert (
        resume(discard=True),
        len(publishing.unpublished()),
        list(holds.waiting_revisions(only_cluster())),
    ) == (
        None,
        1,
        [],
    )


ENFORCED = {"mode": "enforce", "namespaceModes": {"default": "enforce"}}
LOWERED = {
    "a policy by itself": ("require-team", [label_policy()]),
    "a policy in a chain": ("require-team", [label_policy(), chain({"policy": "require-team"})]),
    "a step with modes": ("require-team", [label_policy(), chain({"policy": "require-team", **ENFORCED})]),
    "a plugin": ("AlwaysDeny", [chain({"plugin": "AlwaysDeny"})]),
    "a named plugin": ("wall", [chain({"plugin": "AlwaysDeny", "name": "wall", **ENFORCED})]),
}


@pytest.mark.parametrize("step, sources", LOWERED.values(), ids=list(LOWERED))
def test_a_lowered_mode_outlasts_imports_and_rollbacks(step, sources):
    push(*sources)
    exported = draft_contents().export()
    assert not allowed()
    holds.lower_mode(only_cluster(), step, Mode.AUDIT, by=ADMIN)
    assert (allowed(), draft_contents().export()) == (True, exported)
    report = push(*sources, label_policy("more", action="Audit"))
    assert (allowed(), "more" in live_steps(), "at audit or below" in report.warnings[-1]) == (
        True,
        True,
        True,
    )
    publishing.roll_back(context(), 1, author=APPROVER)
    assert allowed()
    resume()
    assert not allowed()


def test_lowering_raises_no_namespace():
    push(chain({"plugin": "AlwaysDeny", "namespaceModes": {"lab": False, "shop": "enforce"}}))
    holds.lower_mode(only_cluster(), "AlwaysDeny", Mode.WARN, by=ADMIN)
    assert live_release(only_cluster()).steps[0].strictness.namespace_modes == {"lab": "off", "shop": "warn"}


NOT_HELD = {
    "an approver pins": (lambda: holds.pin(context(), 0, by=APPROVER), "role administrator"),
    "an approver lowers": (
        lambda: holds.lower_mode(only_cluster(), "require-team", Mode.OFF, by=APPROVER),
        "role administrator",
    ),
    "an approver resumes": (lambda: holds.resume(context(), by=APPROVER), "role administrator"),
    "no such release": (lambda: holds.pin(context(), 9, by=ADMIN), "no release 9"),
    "no such step": (
        lambda: holds.lower_mode(only_cluster(), "require-tea", Mode.OFF, by=ADMIN),
        "did you mean 'require-team'",
    ),
    "a higher mode": (
        lambda: holds.lower_mode(only_cluster(), "require-team", Mode.WARN, by=ADMIN),
        "in audit, so warn is not",
    ),
}


@pytest.mark.parametrize("attempt, why", NOT_HELD.values(), ids=list(NOT_HELD))
def test_a_hold_that_is_refused(attempt, why):
    push(label_policy(action="Audit"))
    with pytest.raises(Invalid, match=why):
        attempt()
