"""Kyverno's cluster tests: which there are, and which of them are known to fail."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

ROOT = Path(__file__).parents[2]
SHARED = ROOT.parent / "shared"
KYVERNO = SHARED / "conformance" / "kyverno-1.19"
TESTS = KYVERNO / "chainsaw"
TABLE = ROOT / "docs" / "conformance.md"

REQUIRED_SHARE = 0.95

_ROW = re.compile(r"^\| `([^`]+)` \| (?:Test cluster|On purpose) \| (.+) \|$", re.MULTILINE)


@dataclass(frozen=True)
class Outcome:
    """`reason` is the runner's, and `log` is what Gatehouse wrote during the test."""

    name: str
    passed: bool
    seconds: float = 0
    reason: str = ""
    log: str = ""


def all_tests() -> list[str]:
    return sorted(str(path.parent.relative_to(TESTS)) for path in TESTS.rglob("chainsaw-test.yaml"))


def known_failures() -> dict[str, str]:
    """The reason for each test in the table of the docs."""
    return dict(_ROW.findall(TABLE.read_text()))


def select(tests: Sequence[str], patterns: Sequence[str], shard: int = 1, shards: int = 1) -> list[str]:
    """Every `shards`th of the tests that a pattern names, or that lie in a folder that it names."""

    def fits(test: str, pattern: str) -> bool:
        return fnmatchcase(f"{test}/", f"{pattern.rstrip('/')}/*")

    for pattern in patterns:
        if not any(fits(test, pattern) for test in tests):
            raise ValueError(f"no test fits {pattern!r}; give a path below {TESTS}")
    chosen = [test for test in tests if not patterns or any(fits(test, pattern) for pattern in patterns)]
    return chosen[shard - 1 :: shards]


def problems(outcomes: Sequence[Outcome], tests: Sequence[str], known: dict[str, str]) -> list[str]:
    """Where a run disagrees with the table, or the table with the suite."""
    found = [f"{name} is in the table, and is no test" for name in known if name not in tests]
    if len(tests) - len(known) < REQUIRED_SHARE * len(tests):
        found.append(f"the table excuses {len(known)} of {len(tests)} tests; {REQUIRED_SHARE:.0%} must pass")
    for outcome in outcomes:
        if outcome.passed and outcome.name in known:
            found.append(f"{outcome.name} passes; take it out of the table")
        elif not outcome.passed and outcome.name not in known:
            found.append(f"{outcome.name} fails: {outcome.reason}")
    return found
