"""The OpenAPI schema, and calls made up from it."""

import json
import os
import re
from urllib.parse import urlencode

import pytest
import requests
import schemathesis
from django.db import transaction
from drf_spectacular.drainage import GENERATOR_STATS
from drf_spectacular.generators import SchemaGenerator
from drf_spectacular.validation import validate_schema
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from admission.spool.record import json_bytes
from tests.portal.api.paths import path_of
from tests.portal.api.rig import Caller, fill
from tests.portal.api.routes import API

CALLS_MADE_UP = int(os.environ.get("CALLS_MADE_UP", 0))
"""For each operation. By default two, and only for those with a body: making up the first is slow."""
HOSTILE = ("a\0b", 10**30, [{"a": None}])


@pytest.fixture
def teams(log):
    return fill(log)


@pytest.fixture(scope="module")
def description():
    GENERATOR_STATS.reset()
    return json.loads(json_bytes(SchemaGenerator().get_schema(public=True)))


def test_the_schema_is_valid_and_made_without_a_warning(description):
    validate_schema(description)
    assert not GENERATOR_STATS
    # Python's classes take in all of Unicode, and a client's validator only ASCII.
    assert re.findall(r'"pattern": "[^"]*\\[wd][^"]*', json.dumps(description)) == []


def test_a_reply_to_each_route_fits_the_schema(teams, admin, description):
    schema = schemathesis.openapi.from_dict(description)
    for path, method, body in _calls(teams):
        if (operation := schema.find_operation_by_path(method, path)) and "download" not in path:
            reply = _send(admin, method, path, body)
            if reply.get("Content-Type") == "application/json":
                operation.validate_response(_response(reply, operation))


def test_no_value_in_any_field_or_filter_is_a_crash(teams, admin, description):
    schema, crashes = schemathesis.openapi.from_dict(description), []
    for path, method, body in _calls(teams):
        if operation := schema.find_operation_by_path(method, path):
            definition = description["paths"][operation.path][method.lower()]
            if method == "GET":
                names = [p["name"] for p in definition.get("parameters", ()) if p["in"] == "query"]
                bodies = [{name: value} for name in names for value in HOSTILE[:2]]
            else:
                shape = re.search(r"schemas/(\w+)", str(definition.get("requestBody")))
                names = description["components"]["schemas"][shape[1]]["properties"] if shape else ()
                bodies = [body | {name: value} for name in names for value in HOSTILE]
            crashes += [
                (method, path, one) for one in bodies if _send(admin, method, path, one).status_code >= 500
            ]
    assert crashes == []


def test_no_call_made_up_by_schemathesis_is_a_crash(teams, description):
    caller, schema = Caller("fuzzer", "administrator"), schemathesis.openapi.from_dict(description)
    for path, method, valid in _calls(teams):
        operation = schema.find_operation_by_path(method, path)
        if operation and (operation.body or CALLS_MADE_UP):
            _make_up_calls(caller, operation, path, valid)


def _make_up_calls(caller, operation, path, valid):
    """On a row that exists. Some bodies are laid over a valid one, to get past the first checks."""
    cases = st.one_of(operation.as_strategy(generation_mode=mode) for mode in schemathesis.GenerationMode)

    @given(cases, st.booleans())
    @settings(
        max_examples=CALLS_MADE_UP or 2, phases=[Phase.generate], suppress_health_check=list(HealthCheck)
    )
    def call(case, overlaid):
        body = case.body if isinstance(case.body, dict | list | str | bytes) else ""
        if overlaid and isinstance(body, dict):
            body = valid | body
        query = urlencode(case.query or {}, doseq=True, errors="replace")
        reply = _send(caller, case.method, f"{path}?{query}", body)
        assert reply.status_code < 500
        if reply.get("Content-Type") == "application/json" and not reply.streaming:
            operation.validate_response(_response(reply, operation))

    call()


def _calls(teams):
    """The table's valid calls."""
    rows = teams["shop"]
    for name, calls in API.items():
        for call in calls:
            body = call.body("shop", rows) if callable(call.body) else call.body
            yield path_of(name, rows.get(call.row)), call.method, body or {}


def _send(caller, method, path, body):
    with transaction.atomic():
        reply = getattr(caller.client, method.lower())(path, body, content_type="application/json")
        transaction.set_rollback(True)
    return reply


def _response(reply, operation):
    request = requests.Request(operation.method, f"http://localhost{reply.request['PATH_INFO']}").prepare()
    headers = {name: [value] for name, value in reply.items()}
    return schemathesis.Response(reply.status_code, headers, reply.content, request, 0, True)
