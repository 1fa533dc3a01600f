"""A log from before it had clusters."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import psycopg
import pytest

from devtools.environment import clean_environment
from devtools.warm import run_warm

SAMPLE = Path(__file__).with_name("format_1")
TABLES = ("decision", "mention", "body", "receipt", "usage", "hourlycalls", "hourlyfindings")
FLAGS = {"allowed", "dry_run", "patched", "warned", "audited", "erred", "denied"}
COUNTING_AS_BEFORE = """
    INSERT INTO log_hourlycalls (hour, namespace, phase, result, up_to_microseconds, count, microseconds)
    SELECT hour, namespace, phase, result, up_to_microseconds, 10, 0 FROM log_hourlycalls
    ON CONFLICT (hour, namespace, phase, result, up_to_microseconds)
    DO UPDATE SET count = log_hourlycalls.count + excluded.count
"""
COUNTING_NOW = """
from django.db.models import Sum
from admission.spool.record import RuleHit, Summary
from portal.clusters.models import Cluster, only_cluster
from portal.log import models, rollups

summary = Summary("0" * 32, "", "validate", 1, False, findings=[RuleHit("s", "", "r", "enforce", "fail", "")])
for cluster in (only_cluster(), Cluster.objects.create(name="second")) * 2:
    rollups.count(cluster, [summary])
for counts in (models.HourlyCalls.objects, models.HourlyFindings.objects):
    print(*(total for _, total in counts.values_list("cluster").annotate(Sum("count")).order_by("cluster")))
"""


class Installation:
    def __init__(self, folder, url=""):
        self.folder, self.url = folder, url
        self.run("manage", "migrate", "log", "0003")

    def run(self, *arguments):
        env = clean_environment(GATEHOUSE_DATA_DIR=str(self.folder), DATABASE_URL=self.url)
        done = run_warm(arguments, env=env, cwd=self.folder)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def execute(self, statement, values=()):
        if self.url:
            with psycopg.connect(self.url) as database:
                database.execute(statement.replace("?", "%s"), values)
        else:
            with closing(sqlite3.connect(self.folder / "gatehouse.sqlite3")) as database, database:
                database.execute(statement, values)

    def store_as_before(self, table, rows=slice(None)):
        with closing(sqlite3.connect(":memory:")) as sample:
            sample.executescript((SAMPLE / "database.sql").read_text())
            found = sample.execute(f"SELECT * FROM log_{table} ORDER BY 1")
            names = [column[0] for column in found.description]
            columns, marks = ", ".join(f'"{name}"' for name in names), ", ".join("?" * len(names))
            for row in found.fetchall()[rows]:
                values = [bool(one) if name in FLAGS else one for name, one in zip(names, row, strict=True)]
                self.execute(f"INSERT INTO log_{table} ({columns}) VALUES ({marks})", values)

    def decisions(self, *flags):
        return [json.loads(line) for line in self.run("decisions", "--full", *flags).splitlines()]

    def totals_after_counting(self):
        return self.run("manage", "shell", "--no-imports", "-c", COUNTING_NOW).splitlines()


def exported():
    lines = (SAMPLE / "decisions.jsonl").read_bytes().splitlines()[:4]
    return [json.loads(line) | {"cluster": "default"} for line in lines]


def test_sqlite_goes_on_after_an_interruption(tmp_path):
    old = Installation(tmp_path)
    for table in TABLES:
        old.store_as_before(table)
    old.execute("ALTER TABLE log_decision ADD COLUMN cluster_id bigint NOT NULL DEFAULT 1")
    old.execute("CREATE INDEX log_decisions_time ON log_decision (cluster_id, id)")
    assert old.decisions() == exported()
    assert [row["name"] for row in old.decisions("--policy=team")] == ["stored-web-1"]
    assert old.totals_after_counting() == ["6 2", "5 2"]


def test_old_workers_go_on_storing_in_postgresql(tmp_path, postgres):
    old = Installation(tmp_path, postgres)
    for table in TABLES:
        old.store_as_before(table, slice(2 if table == "decision" else None))
    old.execute("ALTER TABLE log_decision ADD COLUMN cluster_id bigint NOT NULL DEFAULT 1")
    with psycopg.connect(postgres, autocommit=True) as database, pytest.raises(psycopg.IntegrityError):
        database.execute("CREATE UNIQUE INDEX CONCURRENTLY log_decisions_time ON log_decision (cluster_id)")
    old.run("manage", "migrate")
    old.store_as_before("decision", slice(2, None))
    old.execute(COUNTING_AS_BEFORE)
    assert old.decisions() == exported()
    assert old.totals_after_counting() == ["46 2", "5 2"]
    with psycopg.connect(postgres) as database:
        assert database.execute("SELECT count(*) FROM pg_index WHERE NOT indisvalid").fetchone() == (0,)
