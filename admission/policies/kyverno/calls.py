"""`apiCall`: a request to the apiserver or to a service, and the permission or host that it needs."""

import re
from urllib.parse import urlsplit

import orjson

from admission.base.errors import EvaluationError, LookupFailed
from admission.cluster.door import Door
from admission.cluster.queries import ApiCall, HttpCall, Read
from admission.languages.jmespath.text import to_text
from admission.policies.kyverno.scope import Loader, Scope
from admission.policies.kyverno.site import Site
from admission.policies.kyverno.spec import Call, Service
from admission.values import Json

_INNERMOST_VARIABLE = re.compile(r"\{\{(?:(?!\{\{).)*?\}\}", re.DOTALL)


class Absent(EvaluationError):
    """The cluster answered that there is no such thing. Only a `default` may stand in for it."""


def compile_call(call: Call, site: Site, max_age: float = 0, attempts: int = 1) -> Loader:
    data = site.template([pair.model_dump() for pair in call.data], "data").render

    def body(scope: Scope, door: Door) -> str:
        if call.method == "GET":
            return ""
        return orjson.dumps({to_text(pair["key"]): pair["value"] for pair in data(scope, door)}).decode()

    if call.service:
        return _service_call(call.service, call.method, body, site.at("service"), max_age, attempts)
    path = compile_text(call.url_path, site, "urlPath")
    if read := _read_of(call):
        site.needs.reads.add(read)

    def load(scope: Scope, door: Door) -> Json:
        reply = door.ask(
            ApiCall(path(scope, door), call.method, body(scope, door), max_age, attempts=attempts)
        )
        if reply is None:
            raise Absent(f"the apiserver has nothing at {call.url_path}")
        return reply

    return load


def compile_text(text: str, site: Site, *keys: str | int) -> Loader:
    render = site.template(text, *keys).render

    def text_of(scope: Scope, door: Door) -> str:
        if type(value := render(scope, door)) is not str:
            door.deadline.spend(len(value := to_text(value)))
        return value

    return text_of


def known_part(text: str) -> str:
    """The text if it holds no variable, else `*`."""
    return "*" if "{{" in text or "*" in text else text


def _service_call(
    service: Service, method: str, body: Loader, site: Site, max_age: float, attempts: int
) -> Loader:
    url, bundle = compile_text(service.url, site, "url"), compile_text(service.ca_bundle, site, "caBundle")
    headers = [
        (header.key, compile_text(header.value, site, "headers", index, "value"))
        for index, header in enumerate(service.headers)
    ]
    host = _host_of(service.url, site)
    site.needs.hosts.add(host)

    def load(scope: Scope, door: Door) -> Json:
        sent = tuple((key, value(scope, door)) for key, value in headers)
        call = HttpCall(
            url(scope, door), method, sent, body(scope, door), bundle(scope, door), max_age, attempts=attempts
        )
        reply = door.ask(call)
        if not 200 <= reply["status"] < 300:
            who = "the service" if host == "*" else host
            raise LookupFailed(f"{who} answered with the status {reply['status']}")
        return reply["body"]

    return load


def _host_of(url: str, site: Site) -> str:
    starred = _starred(url).strip()
    if starred.startswith("*"):
        return "*"
    try:
        parts = urlsplit(starred)
    except ValueError:
        parts = urlsplit("")
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise site.mistake("this is not a URL", "write one such as https://inventory.shop.svc/check", "url")
    return known_part(parts.hostname)


def _starred(text: str) -> str:
    while (shorter := _INNERMOST_VARIABLE.sub("*", text)) != text:
        text = shorter
    return text


def _read_of(call: Call) -> Read | None:
    """None for a path that names no resource, such as /version."""
    parts = [known_part(part) for part in _starred(call.url_path).partition("?")[0].split("/") if part]
    match parts:
        case ["api", version, *rest] if rest:
            api_version = version
        case ["apis", group, version, *rest] if rest:
            api_version = known_part(f"{group}/{version}")
        case _:
            return Read("*", "*") if "*" in parts else None
    namespace = "*"
    if rest[0] == "namespaces" and len(rest) > 2:
        namespace, rest = rest[1], rest[2:]
    verb = "create" if call.method == "POST" else "list" if len(rest) == 1 else "get"
    return Read(api_version, known_part("/".join(rest[:1] + rest[2:3])), namespace=namespace, verb=verb)
