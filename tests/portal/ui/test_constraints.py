"""Gatekeeper's documents in the store, the playground and stored tests."""

import pytest

from admission.base.errors import Invalid
from admission.documents.reader import read_text
from admission.documents.yaml import dump_value
from portal.clusters.models import only_cluster
from portal.config import config
from portal.people.access import NotPermitted, local_access
from portal.playground.cases import pasted_case
from portal.playground.stored_tests import keep_test, run_test
from portal.playground.trying import try_case
from portal.store import publishing
from portal.store.drafts import draft_contents, remove_entries, save_documents
from portal.store.exporting import export_text
from portal.store.models import Entry
from portal.store.releases import live_number
from tests.admission.policies.gatekeeper.rig import UNIQUE_HOST, constraint, ingress, sync_set, template
from tests.admission.policies.gatekeeper.rig import config as gatekeeper_config
from tests.portal.ui.rig import draft, live, text_of
from tests.support.clusters import context
from tests.support.engine import documents
from tests.support.people import person

pytestmark = pytest.mark.django_db

GIVEN = [constraint(), template(UNIQUE_HOST), sync_set(("networking.k8s.io/v1", "Ingress"))]


def test_an_export_holds_them_unchanged():
    live(*GIVEN)
    exported = [one.body for one in read_text(export_text(only_cluster(), None, local_access())).documents]
    assert sorted(exported, key=lambda body: body["kind"]) == GIVEN


def test_a_template_cannot_be_removed_from_under_its_constraints():
    live(*GIVEN)
    remove_entries([Entry.objects.get(kind="ConstraintTemplate")], author=local_access())
    with pytest.raises(Invalid, match="no ConstraintTemplate defines the kind Check"):
        publishing.propose(context(), [Entry.objects.get(kind="ConstraintTemplate").draft])
    assert live_number(only_cluster()) == 1


def test_a_tenant_cannot_write_the_config():
    own = gatekeeper_config() | {"metadata": {"name": "config", "namespace": "shop"}}
    with pytest.raises(NotPermitted):
        save_documents(documents(own), author=person("dev", "author", "shop"))


def test_a_stored_test_keeps_its_inventory_when_the_template_changes():
    live(*GIVEN)
    case = pasted_case("---\n".join(dump_value(ingress(name, "a.example")) for name in ("new", "old")))
    trace = try_case(only_cluster(), case, [], local_access(), masks=config.masks)
    test = keep_test(trace, Entry.objects.get(kind="Check"), by=local_access())
    draft(template(UNIQUE_HOST.replace("has the host", "has taken")))
    run = run_test(test, draft_contents(), config.masks)
    assert (trace.allowed, run.passed, run.message) == (False, True, "shop/old has taken a.example")


def test_their_pages_open(admin_client):
    live(*GIVEN)
    for entry in Entry.objects.all():
        assert entry.name in text_of(admin_client.get(f"/admin/store/policy/{entry.pk}/change/"))
    assert "ConstraintTemplate" in text_of(admin_client.get("/admin/store/release/1/change/"))
