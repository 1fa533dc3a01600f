"""cel-spec's own tests. A case that expects an error accepts any, when compiling or when evaluating."""

import base64
import json
import math

import pytest

from admission.base.errors import EvaluationError, PolicyError
from admission.languages.cel import STANDARD, Type, Uint
from admission.languages.cel.objects import BoolKey
from tests.support.shared import shared

FILES = sorted(shared("conformance", "cel").glob("*.jsonl"))

# Where the specification and the apiserver differ, policies must get the apiserver's verdict.
EXCEPTIONS = {
    # The last of a repeated key counts.
    "fields": {
        "qualified_identifier_resolution/map_value_repeat_key",
        "qualified_identifier_resolution/map_value_repeat_key_heterogeneous",
    },
    # An IPv4-mapped IPv6 address is an error however it is written.
    "network_ext": {"ipv4/ipv4_equals_ipv6", "ipv4/ipv4_not_equals_ipv6"},
    # After `.?`, a field of null or of a number is absent, and no error.
    "optionals": {"optionals/map_null_entry_no_such_key", "optionals/map_present_key_invalid_field"},
    # These expect a backslash that the expression does not hold.
    "parse": {
        "bytes_literals/triple_double_quoted_unescaped_punctuation",
        "bytes_literals/triple_single_quoted_unescaped_punctuation",
    },
    # A search that starts past the end finds nothing.
    "string_ext": {"value_errors/indexof_out_of_range", "value_errors/lastindexof_out_of_range"},
}

READERS = {
    "nullValue": lambda _: None,
    "boolValue": bool,
    "int64Value": int,
    "uint64Value": Uint,
    "doubleValue": float,
    "stringValue": str,
    "bytesValue": base64.b64decode,
    "typeValue": Type,
    "listValue": lambda body: [read(item) for item in body.get("values", ())],
    "mapValue": lambda body: {
        key(read(pair["key"])): read(pair["value"]) for pair in body.get("entries", ())
    },
}


def read(encoded):
    ((kind, body),) = encoded.items()
    return READERS[kind](body)


def key(value):
    return BoolKey(value) if type(value) is bool else value


def typed(value):
    """A form in which 1, 1u, 1.0 and true all differ, and NaN equals itself."""
    if type(value) is list:
        return [typed(item) for item in value]
    if type(value) is dict:
        return {typed(name): typed(item) for name, item in value.items()}
    return type(value), "NaN" if type(value) is float and math.isnan(value) else value


def passes(case):
    variables = {name: read(bound["value"]) for name, bound in case.get("bindings", {}).items()}
    environment = STANDARD.extend(variables=variables)
    try:
        result = environment.compile(case["expr"], checked=not case.get("disableCheck"))(variables)
    except (PolicyError, EvaluationError):
        return "evalError" in case
    return "value" in case and typed(result) == typed(read(case["value"]))


def cases(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_only_the_listed_cases_fail(path):
    assert {case["name"] for case in cases(path) if not passes(case)} == EXCEPTIONS.get(path.stem, set())


def test_at_least_99_in_100_pass():
    total = sum(len(cases(path)) for path in FILES)
    assert sum(map(len, EXCEPTIONS.values())) <= total / 100
