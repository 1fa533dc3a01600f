"""The chart's way to name the private CA of the database and of Redis."""

from tests.deploy.chart import helm, rendered


def test_every_container_is_given_the_ca_and_nothing_else_of_its_secret(installed, tmp_path):
    installed("helm")
    values = {"existingSecret": "urls", "database": {"caSecret": "pg"}, "redis": {"caConfigMap": "roots"}}
    only_the_ca = {"items": [{"key": "ca.crt", "path": "ca.crt"}]}
    expected = {
        "GATEHOUSE_DATABASE_CA": {"secret": {"secretName": "pg", **only_the_ca}},
        "GATEHOUSE_REDIS_CA": {"configMap": {"name": "roots", **only_the_ca}},
    }
    pods = [
        o["spec"]["template"]["spec"] for o in rendered(tmp_path, **values) if "template" in o.get("spec", {})
    ]
    assert len(pods) >= 7
    for pod in pods:
        volumes = {volume.pop("name"): volume for volume in pod["volumes"]}
        for container in pod["containers"]:
            files = {f"{one['mountPath']}/ca.crt": volumes[one["name"]] for one in container["volumeMounts"]}
            named = {one["name"]: files[one["value"]] for one in container["env"] if one["name"] in expected}
            assert named == expected
    both = helm(
        tmp_path, "template", values={"redis": {"url": "rediss://a", "caSecret": "a", "caConfigMap": "b"}}
    )
    assert "give redis.caConfigMap or redis.caSecret, not both" in both.stderr
