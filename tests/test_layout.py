"""What tests share lies in plain modules, so that a test file can be changed or moved on its own."""

import ast
import re

from tests.support.shared import ROOT

TEST_MODULE = re.compile(r"\btests\.(\w+\.)*(test_|conftest\b)")


def modules_named(file):
    for node in ast.walk(ast.parse(file.read_bytes())):
        match node:
            case ast.Import(names=names):
                yield from (alias.name for alias in names)
            case ast.ImportFrom(module=module, names=names, level=level):
                package = file.relative_to(ROOT).parts[:-level] if level else ()
                yield from (".".join(filter(None, (*package, module, alias.name))) for alias in names)
            case ast.Constant(value=str(text)):  # for `import_module`, or a script that a test runs
                yield text


def test_nothing_imports_a_test_module_or_a_conftest():
    files = sorted((ROOT / "tests").rglob("*.py"))
    assert [(file, name) for file in files for name in modules_named(file) if TEST_MODULE.search(name)] == []
