"""Gatehouse behind a real PgBouncer in transaction mode."""

import json
from datetime import UTC, datetime, timedelta
from pathlib import Path

import psycopg
import pytest
from django.contrib.auth.models import User

from devtools.pgbouncer import PgBouncer, pgbouncer_path
from devtools.process import wait_until
from portal.base.paging import each_row
from tests.support.reviews import captured
from tests.support.shared import missing

ROOT = Path(__file__).parents[2]
POLICY = ROOT / "examples" / "require-team-label.yaml"


@pytest.fixture(scope="module")
def pooled(postgres_server):
    if not pgbouncer_path():
        missing("PgBouncer")
    url = postgres_server.create_database()
    with psycopg.connect(url, autocommit=True) as direct:  # so that Django sets its own for the session
        direct.execute(f"ALTER DATABASE {direct.info.dbname} SET timezone = 'Asia/Tokyo'")
    with PgBouncer(postgres_server) as pooler:
        yield pooler.pooled(url)


def test_from_an_empty_database_to_reports(pooled, new_gatehouse, control_plane):
    gatehouse = new_gatehouse(env={"DATABASE_URL": pooled})
    gatehouse.publish(POLICY)
    assert [gatehouse.review(captured("pod-create"))["allowed"] for _ in range(8)] == [False] * 8
    wait_until(lambda: len(gatehouse.decisions()) == 8, "the decisions")
    stored_at = datetime.fromisoformat(gatehouse.decisions("--limit=1")[0]["time"])
    assert abs(datetime.now(UTC) - stored_at) < timedelta(hours=1)

    control_plane.request("POST", "/api/v1/namespaces", {"metadata": {"name": "pooler"}})
    pod = {"metadata": {"name": "a"}, "spec": {"containers": [{"name": "a", "image": "a"}]}}
    control_plane.request("POST", "/api/v1/namespaces/pooler/pods", pod)
    scanned = gatehouse.run("scan", f"--kubeconfig={control_plane.kubeconfig}", check=False)
    assert ("fail: Pod pooler/a" in scanned.stdout, scanned.stderr) == (True, "")
    assert "pooler" in gatehouse.run("report", "compliance").stdout
    users = json.loads(gatehouse.run("manage", "dumpdata", "auth.user").stdout)
    assert [user["fields"]["username"] for user in users] == ["admin"]

    api = {"X-CSRFToken": gatehouse.portal.cookies["csrftoken"]}
    files = [{"name": "policy.yaml", "text": POLICY.read_text().replace("Enforce", "Audit")}]
    started = gatehouse.portal.post("/api/v1/replays/", json={"files": files}, headers=api).json()

    def replayed():
        replay = gatehouse.portal.get(f"/api/v1/replays/{started['id']}/").json()
        return replay["state"] != "running" and replay

    replay = wait_until(replayed, "the replay")
    assert (replay["error"], replay["result"]["newly_allowed"] > 0) == ("", True)
    assert "Traceback" not in gatehouse.process.output()


@pytest.mark.parametrize("size, queries", [(1, 13), (5, 3), (12, 2), (13, 1)])
def test_each_row_comes_once_and_in_order_a_page_at_a_time(db, django_assert_num_queries, size, queries):
    users = [
        User.objects.create(username=str(n), first_name="cab"[n % 3], last_name="ba"[n % 2])
        for n in range(12)
    ]
    with django_assert_num_queries(queries):
        found = list(each_row(User.objects.all(), "first_name", "last_name", size=size))
    assert found == sorted(users, key=lambda user: (user.first_name, user.last_name, user.pk))
