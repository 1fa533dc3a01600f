"""Who may write what, and the record that it leaves."""

import pytest

from admission.base.errors import Invalid
from portal.people.access import Access, NotPermitted
from portal.people.models import ChangeRecord
from portal.store import publishing
from portal.store.drafts import remove_entries, save_documents
from portal.store.models import Entry, Revision
from tests.portal.store.rig import (
    ADMIN,
    APPROVER,
    AUTHOR,
    LOCAL,
    TENANT,
    TENANT_APPROVER,
    VIEWER,
    live_steps,
    namespaced,
    policy_exception,
    publish,
    store,
)
from tests.support.clusters import context
from tests.support.engine import chain, documents
from tests.support.policies import label_policy


def settings_for(policy):
    spec = {"policy": policy, "mode": "off"}
    return {
        "apiVersion": "gatehouse.dev/v1",
        "kind": "PolicySettings",
        "metadata": {"name": "s"},
        "spec": spec,
    }


REFUSED = {
    "no role": (Access("nobody"), namespaced("shop")),
    "a viewer": (VIEWER, namespaced("shop")),
    "a cluster policy": (TENANT, label_policy()),
    "a cluster policy that names a namespace": (TENANT, label_policy(namespace="shop")),
    "another namespace": (TENANT, namespaced("bank")),
    "no namespace, which means default": (TENANT, namespaced("")),
    "a chain": (TENANT_APPROVER, chain()),
    "a PolicyException": (TENANT_APPROVER, policy_exception()),
}


@pytest.mark.parametrize("author, source", REFUSED.values(), ids=list(REFUSED))
def test_a_refused_write_stores_nothing(author, source):
    with pytest.raises(NotPermitted, match="may not write"):
        save_documents(documents(namespaced("shop", "fine"), source), author=author)
    assert not Revision.objects.exists()


@pytest.mark.parametrize("policy", ["require-team", "bank/secret-plan", "secret-pla"])
def test_settings_reach_no_policy_of_others_and_name_none(policy):
    store(LOCAL, label_policy(), namespaced("bank", "secret-plan"), namespaced("shop"))
    with pytest.raises(Invalid) as refusal:
        store(TENANT, settings_for(policy))
    assert "secret-plan" not in refusal.value.errors[0].fix
    assert Revision.objects.count() == 3


def test_a_tenant_publishes_and_removes_only_its_own():
    store(LOCAL, namespaced("bank", "theirs"))
    store(TENANT, namespaced("shop"), settings_for("own"))
    with pytest.raises(NotPermitted):
        publish(TENANT)
    with pytest.raises(NotPermitted):
        remove_entries([Entry.objects.get(name="theirs")], author=TENANT)
    publish(TENANT, "own")
    assert live_steps() == ["shop/own"]


def test_a_broken_chain_names_no_other_namespace_to_a_tenant():
    store(LOCAL, namespaced("bank"), chain({"policy": "own"}))
    with pytest.raises(Invalid, match="would break a step") as refusal:
        store(TENANT, namespaced("shop"))
    assert "bank" not in str(refusal.value)


def test_a_tenant_reads_its_own_and_what_binds_everyone():
    store(LOCAL, label_policy(), namespaced("bank", "theirs"), namespaced("shop"), policy_exception("bank"))
    assert [entry.name for entry in TENANT.narrow_entries(Entry.objects.all())] == ["own", "require-team"]
    assert TENANT.narrow_entries(Revision.objects.all(), "entry__").count() == 2


@pytest.mark.parametrize("who", [VIEWER, AUTHOR, TENANT_APPROVER], ids=lambda who: who.name)
def test_a_rollback_takes_an_approver_for_the_whole_cluster(who):
    with pytest.raises(NotPermitted):
        publishing.roll_back(context(), 0, author=who)


def test_each_change_is_recorded_with_before_and_after():
    store(AUTHOR, label_policy(), publish=True)
    store(APPROVER, label_policy(label="owner"), publish=True)
    remove_entries(Entry.objects.all(), author=ADMIN)
    records = list(ChangeRecord.objects.order_by("id"))
    assert [str(record) for record in records] == [
        "author added draft ClusterPolicy/require-team",
        "author published release 1",
        "approver changed draft ClusterPolicy/require-team",
        "approver published release 2",
        "admin removed draft ClusterPolicy/require-team",
    ]
    assert (records[2].before, records[2].after) == (
        label_policy().strip(),
        label_policy(label="owner").strip(),
    )
    assert ("revision 1" in records[3].before, "revision 2" in records[3].after) == (True, True)
