"""External data: the Provider document, and a call to one."""

import base64
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from urllib.parse import urlsplit

import orjson
from pydantic import Field

from admission.base.errors import EvaluationError, LookupFailed, PolicyError
from admission.cluster.door import Door
from admission.cluster.queries import NO_HOSTS, ServiceQuery
from admission.documents.document import Document
from admission.documents.schema import Spec, parse
from admission.policies.gatekeeper.descriptor import FAMILY
from admission.rule import Companion
from admission.values import Json, JsonObject, dig, dig_list

CLIENT_CERTIFICATE = "gatehouse.dev/client-certificate"
CACHE_SECONDS = "gatehouse.dev/cache-seconds"
DEFAULT_CACHE_SECONDS = 180
MAX_CACHE_SECONDS = 3600

_ANNOTATIONS = ("metadata", "annotations")
_SECRET = re.compile(r"[-a-z0-9]+/[-a-z0-9.]+")


class ProviderSpec(Spec):
    url: str
    timeout: int = Field(0, ge=0)
    ca_bundle: str = ""


@dataclass(frozen=True, slots=True)
class Provider:
    name: str
    url: str
    timeout: int
    """In seconds. With none, the review's own limit holds."""
    ca_bundle: str
    secret: str
    """NAMESPACE/NAME of the Secret with the client certificate, if it wants one."""
    cache_seconds: int

    @property
    def host(self) -> str:
        return urlsplit(self.url).netloc

    def ask(self, keys: Sequence[str], door: Door, *, reuses: bool = False) -> JsonObject:
        """The `response` of its reply. Raises LookupFailed, and never quotes the reply."""
        call = ProviderCall(self, tuple(keys), reuses)
        response: JsonObject = door.narrowed("", self.timeout or None).ask(call)
        return response


@dataclass(frozen=True, slots=True)
class ProviderCall(ServiceQuery):
    service = "admission.policies.gatekeeper.provider_calls:Caller"
    is_weighed = True

    provider: Provider
    keys: tuple[str, ...]
    reuses: bool
    """Whether a recent answer for a key will do. As in Gatekeeper, it does not for a mutator."""

    @property
    def key(self) -> str:
        return orjson.dumps([type(self).__name__, self.provider.url, self.keys, self.reuses]).decode()

    def unserved(self) -> Json:
        raise LookupFailed(NO_HOSTS)


def compile_provider(document: Document) -> Companion:
    spec = parse(ProviderSpec, document.body.get("spec"), "spec")
    try:
        url = urlsplit(spec.url)
        is_valid = url.scheme == "https" and bool(url.hostname) and url.port != 0 and "@" not in url.netloc
    except ValueError:
        is_valid = False
    if not is_valid:
        fix = "give one such as https://my-provider.my-namespace:8090/validate, with no user or password"
        raise PolicyError("this is no https URL", fix=fix, path=("spec", "url"))
    try:
        ca_bundle = base64.b64decode(spec.ca_bundle).decode()
    except ValueError:
        ca_bundle = ""
    if spec.ca_bundle and "-----BEGIN CERTIFICATE-----" not in ca_bundle:
        fix = "give the CA's PEM file in base64"
        raise PolicyError("this holds no certificate", fix=fix, path=("spec", "caBundle"))
    provider = Provider(
        document.name, spec.url, spec.timeout, ca_bundle, _secret_of(document), _cache_seconds_of(document)
    )
    return Companion(FAMILY.identify(document), provider)


def _secret_of(document: Document) -> str:
    secret = str(dig(document.body, *_ANNOTATIONS, CLIENT_CERTIFICATE) or "")
    if secret and not _SECRET.fullmatch(secret):
        fix = "give NAMESPACE/NAME of a Secret with tls.crt and tls.key"
        raise PolicyError("this names no Secret", fix=fix, path=(*_ANNOTATIONS, CLIENT_CERTIFICATE))
    return secret


def _cache_seconds_of(document: Document) -> int:
    if (given := dig(document.body, *_ANNOTATIONS, CACHE_SECONDS)) is None:
        return DEFAULT_CACHE_SECONDS
    if not re.fullmatch("[0-9]{1,4}", str(given)) or int(given) > MAX_CACHE_SECONDS:
        cause = f"this is no whole number from 0 to {MAX_CACHE_SECONDS}"
        raise PolicyError(cause, fix='give seconds, such as "60"', path=(*_ANNOTATIONS, CACHE_SECONDS))
    return int(given)


def secrets_of(providers: Iterable[Provider]) -> frozenset[str]:
    return frozenset(provider.secret for provider in providers if provider.secret)


def external_data(providers: Mapping[str, Provider], door: Door, request: Json) -> JsonObject:
    """Rego's function of that name."""
    name, keys = dig(request, "provider"), dig(request, "keys")
    if type(name) is not str or type(keys) is not list or any(type(key) is not str for key in keys):
        raise EvaluationError('external_data takes {"provider": a name, "keys": a list of strings}')
    if name not in providers:
        raise LookupFailed(f"there is no Provider {name!r}; import it")
    response = providers[name].ask(keys, door, reuses=True) if keys else {}
    items = [item for item in dig_list(response, "items") if type(item) is dict]
    return {
        "responses": [[item.get("key"), item.get("value")] for item in items if not item.get("error")],
        "errors": [[item.get("key"), item["error"]] for item in items if item.get("error")],
        "status_code": 200,
        "system_error": str(response.get("systemError") or ""),
    }
