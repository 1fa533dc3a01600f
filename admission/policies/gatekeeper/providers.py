"""External data: the Provider document, and a call to one."""

import base64
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from urllib.parse import urlsplit

import orjson
from pydantic import Field

from admission.base.errors import EvaluationError, LookupFailed, PolicyError
from admission.cluster.door import Door
from admission.cluster.queries import HttpCall
from admission.documents.document import Document
from admission.documents.schema import Spec, parse
from admission.policies.gatekeeper.descriptor import FAMILY
from admission.policies.gatekeeper.names import EXTERNAL_DATA
from admission.rule import Companion
from admission.values import Json, JsonObject, dig, dig_list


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

    @property
    def host(self) -> str:
        return urlsplit(self.url).netloc

    def ask(self, keys: Sequence[str], door: Door) -> JsonObject:
        """The `response` of its reply. Raises LookupFailed, and never quotes the reply."""
        request = {"apiVersion": f"{EXTERNAL_DATA}/v1beta1", "kind": "ProviderRequest"}
        body = orjson.dumps(request | {"request": {"keys": keys}}).decode()
        call = HttpCall(self.url, "POST", body=body, ca_bundle=self.ca_bundle)
        reply = door.narrowed("", self.timeout or None).ask(call)
        if not 200 <= reply["status"] < 300:
            raise LookupFailed(f"the provider {self.name} answered with the status {reply['status']}")
        if type(response := dig(reply, "body", "response")) is not dict:
            raise LookupFailed(f"the reply of the provider {self.name} is no ProviderResponse")
        return response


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
    return Companion(FAMILY.identify(document), Provider(document.name, spec.url, spec.timeout, ca_bundle))


def external_data(providers: Mapping[str, Provider], door: Door, request: Json) -> JsonObject:
    """Rego's function of that name."""
    name, keys = dig(request, "provider"), dig(request, "keys")
    if type(name) is not str or type(keys) is not list or any(type(key) is not str for key in keys):
        raise EvaluationError('external_data takes {"provider": a name, "keys": a list of strings}')
    if name not in providers:
        raise LookupFailed(f"there is no Provider {name!r}; import it")
    response = providers[name].ask(keys, door) if keys else {}
    items = [item for item in dig_list(response, "items") if type(item) is dict]
    return {
        "responses": [[item.get("key"), item.get("value")] for item in items if not item.get("error")],
        "errors": [[item.get("key"), item["error"]] for item in items if item.get("error")],
        "status_code": 200,
        "system_error": str(response.get("systemError") or ""),
    }
