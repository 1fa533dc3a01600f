"""What the store makes of a look at the cluster, with no apiserver."""

import pytest

from admission.cluster.connection import Connection
from admission.identity import Identity
from admission.registration.options import Options
from admission.registration.policy_kinds import POLICY_KINDS, document_of
from portal.findings.models import Notice
from portal.following.models import Progress
from portal.following.reading import Found, Snapshot
from portal.following.shadow import set_shadow
from portal.following.syncing import Sync
from portal.store.installation import writing
from portal.store.releases import live_number
from tests.following.test_following import live, own, policy, raised

pytestmark = pytest.mark.django_db

POLICY = policy("a")
SETTINGS = own("PolicySettings", "a", policy="a", mode="audit")


def kind_of(obj):
    return POLICY_KINDS[obj["apiVersion"].partition("/")[0], obj["kind"]]


def sync(*objects, unserved=()):
    snapshot, progress = (
        Snapshot(unserved=list(map(kind_of, unserved))),
        Progress.objects.get_or_create(pk=1)[0],
    )
    for obj in objects:
        kind, document = kind_of(obj), document_of(obj)
        snapshot.objects[Identity(kind.group, kind.kind, "", document.name)] = Found(
            kind, obj, document, True
        )
    uids = {kind.name: "unchanged" for kind in POLICY_KINDS.values()}
    with writing():
        Sync(snapshot, Options(cluster_policies=True), progress).run(Connection(), uids)
        progress.save()
    return live_number()


def test_a_policy_whose_kind_drops_out_of_discovery_stays_until_it_is_back():
    assert (sync(POLICY), sync(unserved=[POLICY]), live()) == (1, 1, ["a"])
    assert "the CRD clusterpolicies.kyverno.io is not served" in raised()["policies_gone"]
    assert (sync(POLICY), raised()) == (1, {})
    assert (sync(), live()) == (2, [])


def test_settings_whose_kind_drops_out_of_discovery_stay():
    assert (sync(POLICY, SETTINGS), sync(POLICY, unserved=[SETTINGS])) == (1, 1)
    assert sync(POLICY) == 2


def test_events_from_the_shadow_are_never_sent():
    set_shadow(True)
    Notice.objects.create(key="in the shadow", namespace="shop", event="{}")
    set_shadow(False)
    Notice.objects.create(key="after it", namespace="shop", event="{}")
    set_shadow(False)
    assert [notice.key for notice in Notice.objects.all()] == ["after it"]
