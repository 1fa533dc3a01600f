"""The chart lets nobody delete a user's objects until its values name them."""

from tests.deploy.chart import rendered

JOBS = {"apiGroups": ["batch"], "resources": ["jobs"]}


def test_only_the_workers_may_delete_and_only_what_is_named(installed, tmp_path):
    installed("helm")

    def rules(objects):
        roles = (one for one in objects if one["kind"] == "ClusterRole")
        return [(one["metadata"]["name"].rpartition(":")[2], rule) for one in roles for rule in one["rules"]]

    usual = rules(rendered(tmp_path))
    objects = rendered(tmp_path, cleanup={"resources": [JOBS], "ttlKinds": ["Job.batch"]})
    assert {role for role, rule in usual if "delete" in rule["verbs"]} == {"registration", "uninstall"}
    assert [one for one in rules(objects) if one not in usual] == [
        ("worker", JOBS | {"verbs": ["get", "list", "delete"]})
    ]
    assert "{'name': 'GATEHOUSE_TTL_KIND', 'value': 'Job.batch'}" in str(objects)
