"""Kyverno's cluster tests: a fixed tenth of them, and the check of a run against the table."""

import pytest

from devtools.conformance import suite
from devtools.conformance.cluster import run_tests
from devtools.conformance.suite import Outcome
from tests.support.shared import shared

TESTS = ["a/one", "a/one-more", "a/two(old)", "b/autogen/three"]
MANY = [f"t{number}" for number in range(20)]


@pytest.mark.timeout(900)
def test_a_tenth_passes_or_stands_in_the_table(unstarted_control_plane):
    shared("tools", "run-chainsaw")
    tests = suite.all_tests()
    outcomes = run_tests(suite.select(tests, (), 1, 10), 4, print)
    assert len(outcomes) > 30
    assert suite.problems(outcomes, tests, suite.known_failures()) == []


@pytest.mark.parametrize(
    "patterns, shard, chosen",
    [
        ((), (1, 1), TESTS),
        ((), (2, 2), ["a/one-more", "b/autogen/three"]),
        (("a/one",), (1, 1), ["a/one"]),
        (("*/autogen/", "a/two(old)"), (1, 1), TESTS[2:]),
    ],
)
def test_a_selection(patterns, shard, chosen):
    assert suite.select(TESTS, patterns, *shard) == chosen


def test_a_pattern_that_fits_nothing_is_refused():
    with pytest.raises(ValueError, match="no test fits 'a/on'"):
        suite.select(TESTS, ["a", "a/on"])


RUNS = {  # name: (whether t0 passed, the table's tests, the problems)
    "a pass": (True, [], []),
    "a known failure": (False, ["t0"], []),
    "a new failure": (False, ["t1"], ["t0 fails: why"]),
    "a stale row": (True, ["t0"], ["t0 passes; take it out of the table"]),
    "a row for no test": (True, ["gone"], ["gone is in the table, and is no test"]),
    "too many rows": (True, ["t1", "t2"], ["the table excuses 2 of 20 tests; 95% must pass"]),
}


@pytest.mark.parametrize("passed, known, problems", RUNS.values(), ids=list(RUNS))
def test_a_run_is_checked_against_the_table(passed, known, problems):
    outcomes = [Outcome("t0", passed, reason="why")]
    assert suite.problems(outcomes, MANY, dict.fromkeys(known, "")) == problems
