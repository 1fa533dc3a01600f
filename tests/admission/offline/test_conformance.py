"""Kyverno's published tests, and the reported faults in ../shared/cases, on the strict runner."""

import csv

import pytest
import yaml

from admission.offline.loading import find_tests, run_file
from admission.offline.output.rows import describe_row
from tests.support.shared import shared

FAMILIES = ("classic", "cel", "generate")

with shared("conformance", "kyverno", "index.tsv").open() as index:
    PUBLISHED = [row for row in csv.DictReader(index, delimiter="\t") if row["family"] in FAMILIES]
CASES = find_tests([shared("cases"), shared("conformance", "kyverno-1.19", "cases")])
NEWER = find_tests([shared("conformance", "kyverno-1.19", "cli")])


def check(path):
    """Every result is right, and none that the file names is left out."""
    rows = run_file(path).rows
    wrong = [describe_row(row) for row in rows if not row.ok]
    if wrong:
        pytest.fail("\n".join([str(path), *wrong]), pytrace=False)
    results = [result for test in yaml.safe_load_all(path.read_text()) for result in test["results"]]
    assert len(rows) >= sum(len(result.get("resources") or [None]) for result in results) > 0


@pytest.mark.parametrize("entry", PUBLISHED, ids=lambda entry: f"{entry['family']}:{entry['folder']}")
def test_published(entry):
    check(shared("conformance", "kyverno", entry["folder"], "kyverno-test.yaml"))


@pytest.mark.parametrize("path", CASES, ids=lambda path: path.parent.name)
def test_reported_fault(path):
    check(path)


@pytest.mark.parametrize("path", NEWER, ids=lambda path: "/".join(path.parts[-3:-1]))
def test_published_for_1_19(path):
    check(path)
