"""Where a hook leads: the webhook's address, the hook's own path, and the token."""

from admission.base.limits import Deadline
from admission.cluster.api import MAX_LIST_BYTES, Api
from admission.cluster.hook_token import token_in
from admission.kube.review import Phase
from admission.registration import names
from admission.registration.options import Options
from admission.registration.removal import owner_of
from admission.values import JsonObject, dig, dig_list, dig_map


def address(path: str, token: str, options: Options) -> JsonObject:
    """A `clientConfig`, less its CA."""
    path = f"/{path}/{token}".rstrip("/")
    if service := options.by_service:
        return {"service": service._asdict() | {"path": path}}
    return {"url": options.url.rstrip("/") + path}


def tokens_in(configuration: JsonObject | None) -> set[str]:
    return {_token_of(hook["clientConfig"]) for hook in dig_list(configuration, "webhooks")} - {""}


def registered_tokens(api: Api, options: Options, deadline: Deadline) -> set[str]:
    """Of the Gatehouse hooks that lead to this address, with "" for one that has none. Raises LookupFailed.

    It goes by the address, since the webhook may not know its installation's id.
    """
    lists = (
        api.call("GET", names.path(phase), deadline, max_bytes=MAX_LIST_BYTES, own_secret=True)
        for phase in Phase
    )
    return {
        _token_of(hook["clientConfig"])
        for found in lists
        for configuration in dig_list(found, "items")
        if owner_of(configuration)
        for hook in dig_list(configuration, "webhooks")
        if _leads_to(hook["clientConfig"], options)
    }


def _token_of(client: JsonObject) -> str:
    return token_in(client.get("url") or dig(client, "service", "path") or "")


def _leads_to(client: JsonObject, options: Options) -> bool:
    if service := options.by_service:
        called = dig_map(client, "service")
        return (called.get("namespace"), called.get("name")) == (service.namespace, service.name)
    url = str(client.get("url", "")).removesuffix(f"/{_token_of(client)}")
    return url.rpartition("/")[0] == options.url.rstrip("/")
