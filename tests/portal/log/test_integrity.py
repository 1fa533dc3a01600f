"""Damage that lies only in the log's tables."""

import sqlite3
from contextlib import closing

from devtools.process import wait_until
from tests.support.policies import label_policy
from tests.support.reviews import captured


def test_a_start_finds_it_and_goes_on_enforcing(gatehouse):
    gatehouse.publish(label_policy(label="absent"))
    gatehouse.stop()
    path = gatehouse.data / "gatehouse.sqlite3"
    with closing(sqlite3.connect(path)) as database:
        database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        [(page,)] = database.execute("SELECT rootpage FROM sqlite_master WHERE name = 'log_decisions_user'")
    with path.open("r+b") as file:
        file.seek((page - 1) * 4096)
        file.write(bytes(4096))
    gatehouse.start()
    wait_until(lambda: gatehouse.metric("gatehouse_alarm", alarm="database_damaged"), "the alarm")
    assert "Tables: log_decision." in gatehouse.portal.get("/admin/").text
    assert not gatehouse.review(captured())["allowed"]
