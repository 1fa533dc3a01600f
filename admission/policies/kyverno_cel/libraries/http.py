"""Kyverno's http library. Which hosts may be called is decided behind the door."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

import orjson

from admission.base.errors import EvaluationError, LookupFailed
from admission.cluster.queries import HttpCall
from admission.languages.cel import CallSite, Cost, Library, Meter, Opaque, to_json
from admission.languages.kubernetes_cel.activation import Activation
from admission.policies.kyverno_cel.libraries.data import with_doubles
from admission.values import Json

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
    meter: Meter, activation: Activation, client: Client, url: str, body: str, headers: dict[Any, Any] | None
) -> Json:
    pairs = tuple(text_map("the headers", headers or {}).items())
    if not (host := _host(url)):
        raise LookupFailed("the URL has no host; write it as https://host/path")
    reply = activation.door.ask(HttpCall(url, "POST" if body else "GET", pairs, body, client.ca_bundle))
    if not 200 <= reply["status"] < 300:
        raise LookupFailed(f"{host} answered with the status {reply['status']}")
    return with_doubles(to_json(reply["body"], meter))


def get(
    meter: Meter, activation: Activation, client: Client, url: str, headers: dict[Any, Any] | None = None
) -> Json:
    return _call(meter, activation, client, url, "", headers)


def post(
    meter: Meter,
    activation: Activation,
    client: Client,
    url: str,
    data: Any,
    headers: dict[Any, Any] | None = None,
) -> Json:
    return _call(meter, activation, client, url, orjson.dumps(to_json(data, meter)).decode(), headers)


library.function("http.Client", str, returns=Client)(Client)
for _name, _run, _params in (("Get", get, (str,)), ("Post", post, (str, object))):
    for _all in (_params, (*_params, dict)):
        library.method(_name, Client, *_all, variables=True, cost=Cost.OWN)(_run)
        library.function(f"http.{_name}", *_all, variables=True, cost=Cost.OWN)(
            lambda meter, activation, *args, run=_run: run(meter, activation, Client(), *args)
        )


def _host(url: str) -> str | None:
    try:
        return urlsplit(url).hostname
    except ValueError:
        return None


def hosts(calls: Iterable[CallSite]) -> Iterator[str]:
    for call in calls:
        if call.function in ("http.Get", "http.Post", "Get", "Post"):
            yield (type(call.args[0]) is str and _host(call.args[0])) or "*"
