"""From a violation to a downloaded report, with real workers, PostgreSQL, Redis, an apiserver and a browser."""

from devtools.gatehouse import Gatehouse
from devtools.process import wait_until
from tests.portal.findings.rig import lines_of, policy

MAPS = "/api/v1/namespaces/default/configmaps"


def test_the_whole_way(new_control_plane, postgres, redis, page, console_errors, tmp_path):
    cluster = new_control_plane()
    env = {"DATABASE_URL": postgres, "REDIS_URL": redis, "GATEHOUSE_CLUSTER_NAME": "prod-eu"}
    context = [{"name": "maps", "apiCall": {"urlPath": f"{MAPS}/old", "jmesPath": "metadata.name"}}]
    asking = policy(
        "asks", "ConfigMap", message="like {{ maps }}", rule={"context": context}, spec={"background": False}
    )
    cluster.request("POST", MAPS, {"metadata": {"name": "old"}})
    with Gatehouse(cluster=cluster, env=env, warm=True) as gatehouse:
        gatehouse.publish(policy("team", "ConfigMap", severity="high", namespaces=["default"]), asking)
        assert cluster.request("POST", MAPS, {"metadata": {"name": "new"}}).status == 201

        def events():
            found = cluster.request("GET", "/api/v1/namespaces/default/events").body["items"]
            return {
                (e["involvedObject"]["name"], e["message"].split()[0])
                for e in found
                if e["reason"] == "PolicyViolation"
            }

        expected = {("old", "[team/check]"), ("new", "[team/check]"), ("new", "[asks/check]")}
        wait_until(lambda: events() == expected, "the scan, the audit and their Events")
        (row,) = gatehouse.decisions("--policy=asks", "--full")
        assert ("like old" in row["results"][0]["message"], row["results"][0]["after_reply"]) == (True, True)

        page.goto(f"{gatehouse.portal_url}/admin/login/?next=/admin/findings/finding/")
        page.fill("[name=username]", "admin")
        page.fill("[name=password]", gatehouse.password)
        page.keyboard.press("Enter")
        page.get_by_text("ConfigMap default/old").wait_for()
        page.get_by_role("button", name="Scan now").click()
        page.wait_for_url("**/findings/scan/")
        page.goto(f"{gatehouse.portal_url}/admin/reports/report/add/")
        page.click("[name=_save]")
        with page.expect_download(timeout=90_000) as download:
            page.get_by_role("link", name="Download").click(timeout=90_000)
        download.value.save_as(saved := tmp_path / "report.html")
        console_errors[:] = [error for error in console_errors if "favicon.ico" not in error]
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        page.goto(saved.as_uri())
        assert (page.inner_text("h1"), requests) == ("Compliance prod-eu", [saved.as_uri()])
        assert page.locator("svg[role=img]").count() == 3

        cluster.request("DELETE", f"{MAPS}/old")
        scanned = gatehouse.run("scan", check=False)
        assert (scanned.returncode, scanned.stdout.splitlines()[-1].endswith(": 2 open findings.")) == (
            1,
            True,
        )
        gatehouse.run("report", "compliance", "-n", "default", "--output", saved := tmp_path / "now.jsonl")
        assert [row["name"] for row in lines_of(saved.read_text()) if row["section"] == "finding"] == [
            "new",
            "new",
        ]
        refused = gatehouse.run("report", "evidence", "--since=soon", check=False)
        assert (refused.returncode, "--since: Give an age" in refused.stderr) == (2, True)
