"""Find test files, and hand each to the family that reads it."""

import pkgutil
from collections.abc import Iterable, Iterator
from pathlib import Path

from admission.base.errors import Invalid, PolicyError
from admission.base.limits import MAX_FILE_BYTES
from admission.cluster.queries import AnswerSource
from admission.documents.document import Document
from admission.documents.folders import find_files, read_documents, read_path
from admission.offline.runner import OfflineRunner
from admission.policies.family import SuiteFormat
from admission.policies.suites import Report, Row
from admission.releases.families import FAMILIES

_FORMATS = [family.suites for family in FAMILIES if family.suites]
_BY_KIND = {one.kind: one for one in _FORMATS if one.kind}
_BY_NAME = {one.file_name: one for one in _FORMATS if one.file_name}
_TEST_GROUPS = {group for family in FAMILIES for group in family.test_groups}

TEST_FILES = " or ".join((*_BY_NAME, *(kind for _, kind in _BY_KIND)))
"""What is looked for, in words."""


def find_tests(paths: Iterable[Path], file_name: str | None = None) -> list[Path]:
    """The test files below folders, hidden ones included. A file that is named outright is always one."""
    named = set(paths)
    names = [file_name] if file_name else list(_BY_NAME)
    names += [name.replace(".yaml", ".yml") for name in names]
    found = find_files(sorted(named), hidden=True, exclude=[".git/"]).files
    return [path for path in found if path.name in names or path in named or path.is_dir() or _has_test(path)]


def run_file(path: Path, *, lenient: bool = False, behind: AnswerSource | None = None) -> Report:
    """A test that cannot load gives one row, with its error."""
    whole, runner = Report(), OfflineRunner(lenient, behind)
    try:
        for document, suite_format in _tests_in(path):
            report = pkgutil.resolve_name(suite_format.runner)(document, runner)
            whole.rows += report.rows
            whole.warnings += (*map(str, document.warnings), *report.warnings)
    except (Invalid, PolicyError) as problem:
        whole.rows.append(Row(str(path), error=str(problem)))
    return whole


def _has_test(path: Path) -> bool:
    """Only a file that mentions a test's group is parsed. If that fails it counts, so that it is reported."""
    try:
        with path.open("rb") as file:
            raw = file.read(MAX_FILE_BYTES)
    except OSError:
        return False
    if not any(group.encode() in raw for group, _ in _BY_KIND):
        return False
    contents = read_path(path)
    return bool(contents.errors) or any((one.group, one.kind) in _BY_KIND for one in contents.documents)


def _tests_in(path: Path) -> Iterator[tuple[Document, SuiteFormat]]:
    documents = read_documents([path])
    if not documents:
        fix = "give policies, resources and results"
        raise PolicyError("the file holds no test", fix=fix, place=str(path))
    if any((one.group, one.kind) in _BY_KIND for one in documents):
        documents = [one for one in documents if one.group in _TEST_GROUPS]
    # A test that is known by its file's name need not say its kind, and the user may give another name.
    by_name = _BY_NAME.get(path.name) or next(iter(_BY_NAME.values()))
    return ((one, _BY_KIND.get((one.group, one.kind), by_name)) for one in documents)
