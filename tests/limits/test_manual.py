"""docs/security.md and docs/limits.md name their tests, and those exist."""

import re
from importlib import import_module
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
SECURITY, LIMITS = ((ROOT / f"docs/{name}.md").read_text() for name in ("security", "limits"))
NODE_ID = re.compile(r"`(tests/[^`:]+)::([^`]+)`")


@pytest.mark.parametrize("page", [SECURITY, LIMITS], ids=["security", "limits"])
def test_every_named_test_exists(page):
    named = NODE_ID.findall(page)
    assert len(named) == page.count("::")
    assert [(file, name) for file, name in named if f"\ndef {name}(" not in (ROOT / file).read_text()] == []


def test_every_guarantee_names_a_test():
    sections = re.findall(r"^### (\d+)\.(.*?)(?=^#)", SECURITY, re.DOTALL | re.MULTILINE)
    assert [int(number) for number, text in sections if NODE_ID.search(text)] == list(range(1, 22))


def names_in_this_folder():
    """Each test, and each named case of one."""
    for file in Path(__file__).parent.glob("test_*.py"):
        for name, test in vars(import_module(f"tests.limits.{file.stem}")).items():
            if name.startswith("test_"):
                yield name
                for mark in getattr(test, "pytestmark", ()):
                    yield from (f"{name}[{case}]" for case in mark.kwargs.get("ids", ()))


def test_every_limit_names_a_test():
    known = {f"`{name}`" for name in names_in_this_folder()}
    rows = re.findall(r"^\| (?!Limit \|)(.*?) \|.*\|(.*)\|$", LIMITS, re.MULTILINE)
    assert len(rows) == LIMITS.count("\n|") - 2 * LIMITS.count("\n|---") > 0
    named = [(limit, name) for limit, cell in rows for name in cell.strip().split(", ")]
    assert [row for row in named if row[1] not in known and not NODE_ID.fullmatch(row[1])] == []
