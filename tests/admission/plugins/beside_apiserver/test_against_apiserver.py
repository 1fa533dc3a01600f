"""The same requests, to kube-apiserver's own plugins and to ours. cases.py says how to add some."""

import importlib
import json
import re
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest

from admission.releases.installed_plugins import catalogue
from tests.admission.plugins.beside_apiserver.cases import create
from tests.admission.plugins.beside_apiserver.pair import Pair, comparable, home_of
from tests.admission.plugins.beside_apiserver.tables.quotas import event

TABLES = [
    table
    for file in sorted(Path(__file__).with_name("tables").glob("*.py"))
    for table in importlib.import_module(
        f"tests.admission.plugins.beside_apiserver.tables.{file.stem}"
    ).TABLES
]
CASES = [
    pytest.param(table, title, id=f"{table.plugin}: {title}")
    for table in sorted(TABLES, key=lambda table: table.alone)
    for title in table.cases
]


@pytest.fixture(scope="module")
def pair(tmp_path_factory, new_control_plane, new_gatehouse):
    with ExitStack() as stack:
        for table in TABLES:
            if table.backend:
                stack.enter_context(table.backend(table, tmp_path_factory.mktemp("backend")))
        yield Pair(TABLES, tmp_path_factory.mktemp("plugins"), new_control_plane, new_gatehouse)


def test_every_plugin_that_the_apiserver_has_is_compared(installed):
    usage = subprocess.run([installed("kube-apiserver"), "--help"], capture_output=True, text=True).stdout
    theirs = re.search(r"Comma-delimited list of admission plugins: ([\w, ]+)", usage)[1].split(", ")
    in_hook_tests = {"MutatingAdmissionWebhook", "ValidatingAdmissionWebhook"}
    assert {table.plugin for table in TABLES} == (catalogue().keys() & theirs) - in_hook_tests


def test_a_flood_of_events_ends_in_429_on_both(pair):
    """Which event is the first to be refused hangs on the clock, so this is no row of a table."""
    table = next(table for table in TABLES if table.plugin == "EventRateLimit")
    pair.switch_to(table)
    for side in (pair.upstream, pair.ours):
        replies = (
            side.send(create(event(f"flood-{n}", "flooding")), home_of(table, *table.cases))
            for n in range(100)
        )
        refusal = next(reply for reply in replies if reply.status != 201)
        assert (refusal.status, refusal.body["reason"]) == (429, "TooManyRequests")


@pytest.mark.parametrize("table, title", CASES)
def test_same_verdict_and_object(pair, table, title):
    pair.switch_to(table)
    home = home_of(table, title)
    for call in table.cases[title].calls:
        theirs, ours = pair.upstream.send_until_expected(call, home), pair.ours.send(call, home)
        assert theirs.status == call.status, theirs.body
        assert ours.status == (call.ours or call.status), ours.body
        if ours.status >= 400:
            step = table.plugin if call.by is None else call.by
            assert f"[{step}]" in ours.body["message"] if step else "webhook" not in ours.body["message"]
            continue
        assert call.shows in json.dumps(ours.body)
        if call.ours is None:
            assert bool(ours.warnings) == bool(theirs.warnings)
            assert comparable(ours.body) == comparable(theirs.body)
