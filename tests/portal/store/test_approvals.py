"""The second person."""

from contextlib import suppress
from importlib import import_module

import pytest
from django.apps import apps
from django.contrib.auth.models import User

from admission.base.errors import Invalid, PolicyError
from admission.rule import Mode
from portal.people.access import NotPermitted
from portal.people.models import ChangeRecord, Notification
from portal.people.users import delete_user, save_user
from portal.store import approvals, publishing
from portal.store.models import Approval, Release
from portal.store.publishing import NeedsApproval
from tests.portal.store.rig import (
    ADMIN,
    APPROVER,
    AUTHOR,
    GIT,
    LOCAL,
    REVIEWED_GIT,
    SECOND,
    TENANT,
    TENANT_APPROVER,
    allowed,
    namespaced,
    proposal,
    publish,
    store,
)
from tests.support.clusters import context
from tests.support.policies import label_policy


@pytest.fixture(autouse=True)
def _switched_on(_database):
    approvals.set_approval_required(True, by=ADMIN)


def approved(*names):
    approval = approvals.request_approval(proposal(*names), by=AUTHOR)
    approvals.approve(approval, by=APPROVER)
    return approval


def test_only_an_administrator_has_the_switch():
    with pytest.raises(NotPermitted):
        approvals.set_approval_required(False, by=APPROVER)
    assert str(ChangeRecord.objects.get()) == "admin changed setting approval"


def test_a_release_waits_for_its_approval():
    store(AUTHOR, label_policy())
    approval = approvals.request_approval(proposal(), by=AUTHOR)
    assert approvals.request_approval(proposal(), by=AUTHOR) == approval
    for who in (AUTHOR, APPROVER, ADMIN):
        with pytest.raises(NeedsApproval, match=f"request {approval.pk} is waiting"):
            publish(who)
    approvals.approve(approval, by=APPROVER)
    release = publish(AUTHOR)
    assert (release.author, release.approver, release.route) == ("author", "approver", "approved")
    actions = ChangeRecord.objects.filter(subject="approval").values_list("action", flat=True)
    assert list(actions) == ["published", "approved", "requested"]


NOT_APPROVERS = {
    "an author": (AUTHOR, "takes the role approver"),
    "the requester": (ADMIN, "you asked for it"),
    "the last writer": (SECOND, "you wrote part of it"),
    "an earlier writer": (APPROVER, "you wrote part of it"),
    "one of a namespace": (TENANT_APPROVER, "beyond your namespaces"),
}


@pytest.mark.parametrize("who, why", NOT_APPROVERS.values(), ids=list(NOT_APPROVERS))
def test_who_may_not_approve(who, why):
    store(APPROVER, label_policy())
    store(SECOND, label_policy() + "# a comment\n")
    with pytest.raises(NotPermitted, match=why):
        approvals.approve(approvals.request_approval(proposal(), by=ADMIN), by=who)


def test_the_writer_of_the_live_text_may_approve_its_next_change():
    store(APPROVER, label_policy())
    publish(LOCAL)
    store(AUTHOR, label_policy(label="owner"))
    assert approved().state == "approved"


SPOILERS = {
    "an edit": (lambda: store(AUTHOR, label_policy("a", "other")), "void"),
    "an edit that is undone": (
        lambda: [store(AUTHOR, label_policy("a", x)) for x in ("other", "team")],
        "void",
    ),
    "a mode": (lambda: store(AUTHOR, label_policy("a"), mode=Mode.AUDIT), "void"),
    "another release": (lambda: publishing.roll_back(context(), 0, author=APPROVER), "void"),
    "a rejection": (lambda: approvals.reject(Approval.objects.get(), by=SECOND), "rejected"),
    "one more draft": (lambda: store(AUTHOR, label_policy("c")), "approved"),
}


@pytest.mark.parametrize("spoil, state", SPOILERS.values(), ids=list(SPOILERS))
def test_an_approval_is_for_exactly_that_content(spoil, state):
    store(AUTHOR, label_policy("a"), label_policy("b"))
    approved()
    spoil()
    for names in ((), ("b",)):
        with pytest.raises(NeedsApproval):
            publish(AUTHOR, *names)
    assert Approval.objects.get().state == state


def test_a_proposal_from_before_an_edit_is_neither_approved_nor_published():
    store(AUTHOR, label_policy())
    old, approval = proposal(), approvals.request_approval(proposal(), by=AUTHOR)
    store(AUTHOR, label_policy(label="other"))
    with pytest.raises(Invalid, match="void: ClusterPolicy/require-team was edited"):
        approvals.approve(approval, by=APPROVER)
    with pytest.raises(Invalid, match="changed meanwhile"):
        approvals.request_approval(old, by=AUTHOR)


def test_a_namespace_approves_its_own_and_sees_no_other():
    store(TENANT, namespaced("shop"))
    store(AUTHOR, namespaced("bank", "theirs"))
    own, mixed = (approvals.request_approval(proposal(*names), by=AUTHOR) for names in (["own"], []))
    assert list(approvals.visible_approvals(TENANT)) == [own]
    with pytest.raises(NotPermitted):
        approvals.reject(mixed, by=TENANT_APPROVER)
    approvals.approve(own, by=TENANT_APPROVER)
    assert publish(TENANT, "own").approver == "tenant-approver"


def test_a_remote_import_asks_and_publishes_once_approved():
    report = store(GIT, label_policy(), publish=True)
    assert report.summary.endswith(
        f"a second person must approve each release. Request {report.approval.pk} is waiting."
    )
    assert not Release.objects.exists()
    approvals.approve(report.approval, by=APPROVER)
    assert store(GIT, label_policy(), publish=True).release.route == "approved"


def test_the_routes_that_need_no_approval_are_recorded():
    assert store(REVIEWED_GIT, label_policy("a"), publish=True).release.route == "reviewed"
    assert store(LOCAL, label_policy("b"), publish=True).release.route == "emergency"
    assert publishing.roll_back(context(), 1, author=APPROVER).route == "rollback"


def test_a_reviewed_source_vouches_only_for_what_it_sent():
    store(AUTHOR, label_policy(), mode=Mode.OFF)
    with pytest.raises(NeedsApproval):
        publish(REVIEWED_GIT)
    store(REVIEWED_GIT, label_policy(), publish=True)
    assert not allowed()


def failing_test(proposal):
    return [PolicyError("a stored test fails")]


def test_an_extra_check_stops_all_but_the_emergency_route(settings):
    settings.PUBLISH_CHECKS = [f"{__name__}.failing_test"]
    with pytest.raises(Invalid, match="a stored test fails"):
        store(REVIEWED_GIT, label_policy(), publish=True)
    report = store(LOCAL, label_policy(), publish=True)
    assert (report.release.number, report.warnings) == (
        1,
        ["a local import passes over this: a stored test fails"],
    )


def told():
    return dict(Notification.objects.values_list("user__username", "text"))


@pytest.fixture
def asked():
    """The author wrote it, and the administrator asks."""
    for one in (AUTHOR, APPROVER, ADMIN, SECOND):
        save_user(User(username=one.name), one.role, by=LOCAL)
    store(AUTHOR, label_policy())
    return approvals.request_approval(proposal(), by=ADMIN)


def test_the_people_concerned_are_told_of_each_answer(asked):
    approvals.approve(asked, by=APPROVER, comment="fine")
    assert told() == dict.fromkeys(
        ("admin", "author"), f"approver approved request {asked.pk} for approval: fine"
    )
    store(AUTHOR, label_policy(label="other"))
    void = f"Request {asked.pk} for approval is void: ClusterPolicy/require-team was edited"
    assert told() == dict.fromkeys(("admin", "author", "approver"), void)
    Notification.objects.all().delete()
    approvals.reject(
        again := approvals.request_approval(proposal(), by=AUTHOR), by=SECOND, comment="too soon"
    )
    assert told() == {"author": f"second rejected request {again.pk} for approval: too soon"}
    Notification.objects.all().delete()
    approved()
    publish(AUTHOR)
    assert told() == {}


def _switch_off(user):
    user.is_active = False
    save_user(user, "approver", by=LOCAL)


LEAVINGS = {
    "deleted": (lambda user: delete_user(user, by=LOCAL), "void"),
    "switched off": (_switch_off, "void"),
    "demoted": (lambda user: save_user(user, "author", by=LOCAL), "void"),
    "limited": (lambda user: save_user(user, "approver", ["shop"], by=LOCAL), "void"),
    "promoted": (lambda user: save_user(user, "administrator", by=LOCAL), "published"),
}


@pytest.mark.parametrize("leave, state", LEAVINGS.values(), ids=list(LEAVINGS))
def test_an_approval_counts_only_while_its_giver_could_give_it(asked, leave, state):
    approvals.approve(asked, by=APPROVER)
    leave(User.objects.get(username="approver"))
    with suppress(NeedsApproval):
        publish(AUTHOR)
    assert (Approval.objects.get().state, Release.objects.exists()) == (state, state == "published")


@pytest.mark.parametrize("name, state", [("approver", "approved"), ("deleted long ago", "void")])
def test_an_upgrade_voids_what_a_leaver_approved(asked, name, state):
    Approval.objects.update(state="approved", decided_by=name)
    migration = import_module("portal.store.migrations.0005_void_approvals_of_leavers")
    migration.void_approvals_of_leavers(apps, None)
    assert Approval.objects.get().state == state
