"""An administrator adds, changes and removes clusters, on the pages and by the API."""

import re

from portal.clusters.agents.models import AgentToken
from portal.clusters.models import Cluster
from portal.people.tokens import digest_of
from tests.portal.many_clusters.rig import api, person, text


def test_on_the_pages(db):
    admin, add = person(), "/admin/clusters/cluster/add/"
    assert add in text(admin, "/admin/clusters/cluster/")
    for wrong, cause in (
        ({"name": "EU 1"}, b"cannot be a cluster"),
        ({"labels": "prod"}, b"is not KEY=VALUE"),
    ):
        assert cause in admin.post(add, {"name": "eu", "stage": 1} | wrong).content
    sent = {"name": "eu", "labels": "env=prod, region=eu", "stage": 2, "form-id": "1"}
    page = admin.post(add, sent).content.decode()
    token, cluster = re.search('id="secret">(.*?)<', page)[1], Cluster.objects.get(name="eu")
    assert (f"agent.token={token}" in page, AgentToken.objects.get().digest) == (True, digest_of(token))
    assert (cluster.labels, cluster.stage) == ({"env": "prod", "region": "eu"}, 2)
    own = admin.post(add, sent).url  # a reload
    assert token not in text(admin, own)

    admin.post(own, {"action": "change", "labels": "env=test", "stage": 3})
    assert Cluster.objects.values_list("labels", "stage").get(name="eu") == ({"env": "test"}, 3)
    new = re.search(
        'id="secret">(.*?)<', admin.post(own, {"action": "token", "leaked": "on"}).content.decode()
    )[1]
    assert AgentToken.objects.get().digest == digest_of(new)
    assert b"Nothing was removed" in admin.post(own, {"action": "remove", "sure": "us"}).content
    assert b"Removed on" in admin.post(own, {"action": "remove", "sure": "eu"}, follow=True).content


def test_by_the_api(db):
    admin = person()
    added = api(admin, "clusters/", {"name": "eu", "labels": {"env": "prod"}}, 201)
    assert f"agent.token={added['token']}" in added["helm"]
    api(admin, "clusters/", {"name": "eu"}, 400)
    changed = api(admin, "clusters/eu/", {"stage": 2}, method="patch")
    assert (changed["stage"], changed["labels"], "token" in changed) == (2, {"env": "prod"}, False)
    api(admin, "clusters/eu/token/", {}, 201)
    assert AgentToken.objects.count() == 2
    api(admin, "clusters/eu/token/", {"overlap_seconds": 10**9}, 400)
    api(admin, "clusters/default/", {}, 400, method="delete")
    api(admin, "clusters/eu/", {}, 204, method="delete")
    assert [(one["name"], bool(one["removed_at"])) for one in api(admin, "clusters/")] == [
        ("default", False),
        ("eu", True),
    ]
