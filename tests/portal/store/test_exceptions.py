"""Exceptions: asked for by one person, and granted by another."""

from datetime import timedelta
from uuid import UUID

import pytest
from django.contrib.auth.models import User
from django.utils import timezone

from admission.base.errors import Invalid
from portal.cluster_policies.changes import CLUSTER
from portal.clusters.models import only_cluster
from portal.people.access import NotPermitted, local_access
from portal.people.models import Notification
from portal.store import approvals, exceptions, publishing
from portal.store.authorship import changes_in
from portal.store.drafts import remove_entries
from portal.store.exception_states import standing_of
from portal.store.models import Entry
from portal.store.publishing import NeedsApproval
from portal.store.releases import live_release
from tests.portal.store.rig import (
    ADMIN,
    APPROVER,
    AUTHOR,
    GIT,
    LOCAL,
    SECOND,
    TENANT,
    TENANT_APPROVER,
    VIEWER,
    policy_exception,
    publish,
    store,
)
from tests.support.clusters import context
from tests.support.people import user
from tests.support.policies import label_policy


@pytest.fixture
def send(log):
    """Puts a pod through the live release and into the log."""
    store(LOCAL, label_policy(), publish=True)

    def run(name="web", namespace="shop", **metadata):
        metadata |= {"name": name, "namespace": namespace}
        decision = log.add(
            {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": {}},
            live_release(only_cluster()),
        )
        log.flush()
        return decision

    return run


def ask(decision, by=TENANT, days=30, **fields):
    ends = timezone.now().date() + timedelta(days=days)
    terms = {"reason": "a vendor's chart", "owner": "shop team", "ends": ends} | fields
    return exceptions.request_exception(UUID(decision.id), by=by, **terms)


def grant(request, by=APPROVER):
    return exceptions.grant(context(), request, by=by)


def test_a_granted_request_lets_in_that_object_alone(send):
    approvals.set_approval_required(True, by=ADMIN)
    store(AUTHOR, label_policy("unrelated"))
    request = ask(send())
    assert request.lifts == [{"step": "ClusterPolicy.kyverno.io/require-team", "rules": ["check"]}]
    assert not send().allowed
    assert grant(request).approver == "approver"
    assert [send(*pod).allowed for pod in (("web", "shop"), ("db", "shop"), ("web", "bank"))] == [
        True,
        False,
        False,
    ]
    with pytest.raises(Invalid, match="approver has granted it already"):
        grant(request, SECOND)


def test_a_pod_with_a_generated_name_is_covered_under_its_next_one(send):
    grant(ask(send("", generateName="db-")))
    assert [send(name, generateName="db-").allowed for name in ("", "db-x7k2p")] == [True, True]
    assert [send(name).allowed for name in ("db-admin", "db-backup-tool", "web")] == [False] * 3
    assert not send("", generateName="db-backup-").allowed


def test_a_pattern_matches_a_name_that_is_still_to_be_generated(send):
    grant(ask(send(), name="report-5f6d-*"))
    assert [send("", generateName=start).allowed for start in ("report-5f6d-", "report-")] == [True, False]


BAD_REQUESTS = {
    "a viewer": ({"by": VIEWER}, "takes the role author"),
    "no reason": ({"reason": " "}, "reason: This field cannot be blank"),
    "no owner": ({"owner": ""}, "owner: This field cannot be blank"),
    "an end in the past": ({"days": -1}, "has passed"),
    "a step that did not deny": ({"steps": ["PodSecurity"]}, "did not deny it"),
}


@pytest.mark.parametrize("fields, why", BAD_REQUESTS.values(), ids=list(BAD_REQUESTS))
def test_a_bad_request(send, fields, why):
    with pytest.raises(Invalid, match=why):
        ask(send(), **fields)


def test_a_request_takes_a_denial_that_one_may_see(send):
    for decision in (send(namespace="bank"), send(labels={"team": "a"})):
        with pytest.raises(Invalid, match="there is no denial"):
            ask(decision)


@pytest.mark.parametrize(
    "asker, grantor", [(APPROVER, APPROVER), (ADMIN, ADMIN), (TENANT, AUTHOR), (TENANT, TENANT_APPROVER)]
)
def test_who_may_not_grant(send, asker, grantor):
    with pytest.raises(NotPermitted):
        grant(ask(send(), asker), grantor)
    assert not send().allowed


def test_a_rejected_request_cannot_be_granted(send):
    exceptions.refuse(request := ask(send()), by=SECOND, comment="fix the chart")
    with pytest.raises(Invalid, match="second has rejected it"):
        grant(request)


@pytest.mark.parametrize("writer", [AUTHOR, APPROVER, GIT], ids=lambda who: who.name)
def test_nobody_publishes_an_exception_of_their_own_even_with_approval_off(writer):
    assert store(writer, label_policy(), policy_exception(), publish=True).release is None
    for who in (writer, AUTHOR):
        with pytest.raises(NeedsApproval, match="an approver other than its author"):
            publish(who)
    assert publish(SECOND).approver == "second"


COLLEAGUES = {  # the publisher, a colleague's role and namespaces, whether they are active: whether it waits
    "only authors": (ADMIN, ("author",), True, False),
    "an approver of one namespace": (ADMIN, ("approver", "shop"), True, False),
    "an approver who has left": (ADMIN, ("approver",), False, False),
    "an approver": (ADMIN, ("approver",), True, True),
    "another administrator": (ADMIN, ("administrator",), True, True),
    "from the cluster": (CLUSTER, ("approver",), True, False),
}


@pytest.mark.parametrize("publisher, colleague, active, waits", COLLEAGUES.values(), ids=list(COLLEAGUES))
def test_an_administrator_goes_alone_only_if_nobody_else_could_grant(publisher, colleague, active, waits):
    user("admin", "administrator"), user("colleague", *colleague)
    User.objects.filter(username="colleague").update(is_active=active)
    report = store(publisher, policy_exception(), publish=True)
    assert (report.approval is not None, bool(live_release(only_cluster()).exemptions)) == (waits, not waits)


def test_two_who_both_wrote_an_exception_are_not_stuck():
    user("admin", "administrator"), user("approver", "approver")
    store(APPROVER, policy_exception(names="web"))
    assert store(ADMIN, policy_exception(), publish=True).release.approver == ""


def test_an_author_may_end_an_exception_but_not_widen_it():
    store(LOCAL, policy_exception(names="web"), publish=True)
    assert store(AUTHOR, policy_exception(), publish=True).release is None
    remove_entries(Entry.objects.all(), author=AUTHOR)
    publish(AUTHOR)
    assert not live_release(only_cluster()).exemptions


def test_those_about_to_end_and_those_never_used(send):
    for name, namespace, days in (("late", "shop", 60), ("soon", "shop", 3), ("sooner", "bank", 1)):
        grant(ask(send(name, namespace), AUTHOR, days, reason=name))

    def reasons(query, who):
        return [one.terms.reason for one in query(only_cluster(), who)]

    assert reasons(exceptions.about_to_end, VIEWER) == ["sooner", "soon"]
    assert reasons(exceptions.about_to_end, TENANT) == ["soon"]
    assert reasons(exceptions.never_used, VIEWER) == ["late", "soon", "sooner"]
    send("soon")
    assert reasons(exceptions.never_used, VIEWER) == ["late", "sooner"]
    assert reasons(exceptions.never_used, TENANT) == ["late"]


def granted(send):
    exceptions.grant(context(), request := ask(send()), by=APPROVER)
    return request


def standing(request):
    return standing_of(only_cluster(), request).word


def test_asking_twice_gives_one_request(send):
    denial = send()
    assert ask(denial) == ask(denial) != ask(denial, days=3)


def test_a_granted_exception_is_the_requesters_change(send):
    release = exceptions.grant(context(), ask(send()), by=APPROVER)
    assert (changes_in(release).written_by, release.approver) == (["tenant"], "approver")


def test_a_request_stands_as_its_exception_does(send, monkeypatch):
    user("tenant", "author", "shop")
    request = granted(send)
    assert standing(request) == "in force"
    publishing.roll_back(context(), 1, author=SECOND, note="the bank's outage")
    told = f"Release 3 removed the exception of request {request.pk}: it went back to release 1"
    assert (standing(request), Notification.objects.get().text) == ("removed", told)
    publishing.roll_back(context(), 2, author=SECOND)
    later = timezone.now() + timedelta(days=32)
    monkeypatch.setattr(timezone, "now", lambda: later)
    lists = (exceptions.live_exceptions, exceptions.never_used, exceptions.ended_exceptions)
    assert (standing(request), [len(found(only_cluster(), VIEWER)) for found in lists]) == (
        "ended",
        [0, 0, 1],
    )


@pytest.mark.parametrize("who", [SECOND, TENANT], ids=["an approver", "whoever asked"])
def test_revoking_publishes_the_removal_alone(send, who):
    request = granted(send)
    approvals.set_approval_required(True, by=ADMIN)
    store(AUTHOR, label_policy("half-done"))
    for stranger in (AUTHOR, TENANT_APPROVER):
        with pytest.raises(NotPermitted):
            exceptions.revoke(only_cluster(), request.entry, by=stranger, reason="no")
    assert send().allowed
    exceptions.revoke(only_cluster(), request.entry, by=who, reason="mended")
    drafts = [change.entry.name for change in publishing.unpublished()]
    assert (send().allowed, standing(request), drafts) == (False, "removed", ["half-done"])
    with pytest.raises(Invalid, match="not in the live release"):
        exceptions.revoke(only_cluster(), request.entry, by=who, reason="again")


def test_a_sources_exception_is_not_revoked_here(send):
    store(local_access("git"), policy_exception(), publish=True)
    with pytest.raises(NotPermitted, match="the source 'git' manages it"):
        exceptions.revoke(only_cluster(), Entry.objects.get(role="exception"), by=ADMIN, reason="no")
