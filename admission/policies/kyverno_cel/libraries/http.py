"""Kyverno's http library. Which hosts may be called is decided behind the door."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any
from urllib.parse import urlsplit

import orjson

from admission.base.errors import EvaluationError, LookupFailed
from admission.cluster.queries import HttpCall
from admission.languages.cel import CallSite, Cost, Library, Meter, Opaque, to_json
from admission.languages.kubernetes_cel.activation import Activation
from admission.policies.kyverno_cel.libraries.data import with_doubles
from admission.policies.kyverno_cel.libraries.expectations import expectations_of
from admission.values import Json

_NO_ANSWER = (408, 429)
"""Like those from 500 up, these say nothing about what was asked."""

library = Library()


@dataclass(frozen=True, slots=True)
class Client(Opaque):
    ca_bundle: str = ""

    type_name = "http.Context"


def text_map(what: str, mapping: dict[Any, Any]) -> dict[str, str]:
    if not all(type(key) is str and type(value) is str for key, value in mapping.items()):
        raise EvaluationError(f"{what} must be a map of strings")
    return mapping


def _call(
    meter: Meter, activation: Activation, client: Client, call: HttpCall, headers: dict[Any, Any] | None
) -> Json:
    pairs = tuple(text_map("the headers", headers or {}).items())
    if not (host := _host(call.url)):
        raise LookupFailed("the URL has no host; write it as https://host/path")
    reply = activation.door.ask(replace(call, headers=pairs, ca_bundle=client.ca_bundle))
    status, expected = reply["status"], expectations_of(activation)
    is_success = 200 <= status < 300
    if not is_success and not (expected.status and 400 <= status < 500 and status not in _NO_ANSWER):
        raise LookupFailed(f"{host} answered with the status {status}")
    body = with_doubles(to_json(reply["body"], meter))
    if not (expected.status or expected.body):
        return body
    # Kyverno puts a map's fields beside the status, and its test files put the same map under `body`.
    fields = body if type(body) is dict else {}
    return {"body": body, "statusCode": status} | fields | ({} if is_success else {"statusCode": status})


def _get(
    meter: Meter, activation: Activation, client: Client, url: str, headers: dict[Any, Any] | None = None
) -> Json:
    return _call(meter, activation, client, HttpCall(url), headers)


def _send(
    method: str,
    meter: Meter,
    activation: Activation,
    client: Client,
    url: str,
    data: Any,
    headers: dict[Any, Any] | None = None,
) -> Json:
    call = HttpCall(url, method, body=orjson.dumps(to_json(data, meter)).decode())
    return _call(meter, activation, client, call, headers)


def _with_plain_client(run: Callable[..., Json], meter: Meter, activation: Activation, *args: Any) -> Json:
    return run(meter, activation, Client(), *args)


def _declare(name: str, run: Callable[..., Json], *params: type) -> None:
    for each in (params, (*params, dict)):
        library.method(name, Client, *each, variables=True, cost=Cost.OWN, also=name.lower())(run)
        library.function(f"http.{name}", *each, variables=True, cost=Cost.OWN, also=f"http.{name.lower()}")(
            partial(_with_plain_client, run)
        )


library.function("http.Client", str, returns=Client, also="http.client")(Client)
_declare("Get", _get, str)
_declare("Post", partial(_send, "POST"), str, object)
_declare("Put", partial(_send, "PUT"), str, object)


def _host(url: str) -> str | None:
    try:
        return urlsplit(url).hostname
    except ValueError:
        return None


def hosts(calls: Iterable[CallSite]) -> Iterator[str]:
    for call in calls:
        if call.function.removeprefix("http.") in ("Get", "Post", "Put"):
            yield (type(call.args[0]) is str and _host(call.args[0])) or "*"
