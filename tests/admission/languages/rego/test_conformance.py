"""OPA's own cases for the language and its built-ins."""

import json
import time

import pytest

from admission.base.errors import EvaluationError, PolicyError
from admission.languages.rego import UNDEFINED, Module, compile_modules
from tests.support.shared import shared

FILES = sorted(shared("conformance", "rego").glob("*.jsonl"))


def solutions(case):
    """A query becomes a rule that collects the values of its variables."""
    modules, query = [Module(text) for text in case["modules"]], case["query"]
    given = case.get("input", UNDEFINED), case.get("data"), None, {"time.now_ns": time.time_ns}
    if query == "data = x":  # a rule that read all of data would read itself
        return [{"x": compile_modules(modules, version="v1").rule()(*given)}]
    names = next(iter(case.get("want_result", ())), ())
    fields = ", ".join(f'"{name}": {name}' for name in names)
    modules.append(Module(f"package query\nsolutions := [{{{fields}}} | {query}]"))
    return compile_modules(modules, version="v1").rule("query", "solutions")(*given)


def comparable(case, found):
    def text(value):
        return json.dumps(json.loads(json.dumps(value), parse_int=float), sort_keys=True)

    def binding(value):
        return sorted(value, key=text) if case.get("sort_bindings") and type(value) is list else value

    ordered = [{name: binding(value) for name, value in solution.items()} for solution in found]
    # The text tells true from 1, and the values tell large integers apart.
    return sorted(((text(solution), solution) for solution in ordered), key=lambda pair: pair[0])


def fault(case):
    try:
        found = solutions(case)
    except (EvaluationError, PolicyError) as error:
        is_wanted = "want_error_code" in case and type(error) is EvaluationError and "conflict" in str(error)
        return None if is_wanted else str(error)
    is_right = "want_result" in case and comparable(case, found) == comparable(case, case["want_result"])
    return None if is_right else f"gave {found}"


@pytest.mark.parametrize("file", FILES, ids=lambda file: file.stem)
def test_every_case_gives_opas_result(file):
    cases = [json.loads(line) for line in file.read_text().split("\n") if line]
    assert cases
    assert {case["note"]: cause for case in cases if (cause := fault(case))} == {}
