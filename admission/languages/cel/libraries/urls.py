"""Kubernetes' URL library, which reads a URL as Go's `ParseRequestURI` does."""

import re
from dataclasses import dataclass
from functools import partial
from urllib.parse import parse_qs, quote, unquote, unquote_to_bytes

from admission.base.errors import EvaluationError
from admission.languages.cel.library import Cost, Library, succeeds
from admission.languages.cel.meter import Meter
from admission.languages.cel.objects import Opaque

library = Library()

_URL = re.compile(r"(?:([A-Za-z][A-Za-z0-9+.-]*):(?://([^/?]*))?)?([^?]*)(?:\?(.*))?")
_USER = re.compile(r"[\w.:~!$&'()*+,;=%@-]*", re.ASCII)
_HOST = re.compile(r"(?:[\w.:~!$&'()*+,;=<>\"\[\]-]|[^\0-\x7f]|%(?:25|[89A-Fa-f][0-9A-Fa-f]))*", re.ASCII)
_PORT = re.compile(r":([0-9]*)$")
_BAD_ESCAPE = re.compile(r"%(?![0-9A-Fa-f]{2}).{0,2}")
_CONTROL = re.compile(r"[\0-\x1f\x7f]")
_ESCAPED_PATH = re.compile(r"[\w.~!$&'()*+,;=:@\[\]%/-]*", re.ASCII)


@dataclass(frozen=True, slots=True)
class Url(Opaque):
    scheme: str
    user: str
    host: str
    path: str
    query: str
    fragment: str

    type_name = "kubernetes.URL"


def url_problem(text: str) -> str:
    """Why this is not a URL, in Go's words; empty if it is one."""
    cause = _cause(text)
    return cause and f'parse "{text[:200]}": {cause}'


def _cause(text: str) -> str:
    if not text:
        return "empty url"
    if _CONTROL.search(text):
        return "net/url: invalid control character in URL"
    if text.startswith(":"):
        return "missing protocol scheme"
    scheme, authority, path, _ = _split(text)
    if not scheme and not path.startswith("/") and text != "*":
        return "invalid URI for request"
    user, _, host = authority.rpartition("@")
    if host.startswith("[") and "]" not in host:
        return "missing ']' in host"
    _, colon, tail = host.rpartition(":")
    after = host.rpartition("]")[2] if host.startswith("[") else colon and colon + tail
    if after and not _PORT.fullmatch(after):
        return f'invalid port "{after}" after host'
    if (valid := _HOST.match(host)) and valid.end() < len(host):
        return f'invalid character "{host[valid.end()]}" in host name'
    if not _USER.fullmatch(user):
        return "net/url: invalid userinfo"
    escape = _BAD_ESCAPE.search(user) or (path.startswith("/") and _BAD_ESCAPE.search(path))
    return f'invalid URL escape "{escape[0]}"' if escape else ""


def _split(text: str) -> tuple[str, ...]:
    match = _URL.match(text)
    assert match is not None
    return match.groups("")


@library.function("url", str, returns=Url, pure=True)
def url(text: str) -> Url:
    if problem := url_problem(text):
        raise EvaluationError(f"URL parse error during conversion from string: {problem}")
    # Having checked it as a request's target, Kubernetes reads it again as a reference.
    reference, _, fragment = text.partition("#")
    scheme, authority, path, query = _split(reference)
    if not scheme and path.startswith("//") and not path.startswith("///"):
        authority, slash, rest = path[2:].partition("/")
        path = slash + rest
    user, _, host = authority.rpartition("@")
    return Url(
        scheme.lower(), user, unquote(host), path if path.startswith(("/", "*")) else "", query, fragment
    )


library.function("isURL", str, returns=bool)(partial(succeeds, url))
library.method("getScheme", Url, returns=str)(lambda value: value.scheme)
library.method("getHost", Url, returns=str)(lambda value: value.host)


@library.method("getHostname", Url, returns=str)
def hostname(value: Url) -> str:
    name = _PORT.sub("", value.host)
    return name[1:-1] if name.startswith("[") and name.endswith("]") else name


@library.method("getPort", Url, returns=str, cost=Cost.OWN)
def port(meter: Meter, value: Url) -> str:
    meter.charge_text(len(value.host))
    return "".join(_PORT.findall(value.host))


@library.method("getEscapedPath", Url, returns=str)
def escaped_path(value: Url) -> str:
    return (
        value.path
        if _ESCAPED_PATH.fullmatch(value.path)
        else quote(unquote_to_bytes(value.path), "$&+,/:;=@")
    )


@library.method("getQuery", Url, returns=dict, cost=Cost.OWN)
def query_values(meter: Meter, value: Url) -> dict[str, list[str]]:
    meter.charge(20 + 4 * len(value.query))
    fields = (field for field in value.query.split("&") if ";" not in field and not _BAD_ESCAPE.search(field))
    return parse_qs("&".join(fields), keep_blank_values=True)
