"""Removing configurations, and the hold that keeps them away. The cluster alone stores the hold."""

from datetime import UTC, datetime

from admission.base.limits import Deadline
from admission.base.wording import kube_time
from admission.cluster.api import MERGE_PATCH, Api, ApiError, path_of
from admission.cluster.connection import Connection
from admission.kube.review import Phase
from admission.registration import names
from admission.values import JsonObject, dig_list, dig_map

ALL = "all"

_HOLD_PATH = path_of("v1", "configmaps", names.HOLD_NAMESPACE, names.HOLD)


def withdraw(connection: Connection, installation_id: str) -> list[str]:
    """For a clean stop, once the workers have ended. The next start registers again. Raises LookupFailed."""
    with Api(connection) as api:
        return remove(api, installation_id)


def remove(api: Api, installation: str = ALL) -> list[str]:
    """Gives what was removed, as KIND/NAME."""
    return [
        f"{names.KINDS[phase]}/{name}"
        for phase, name, owner in registered(api)
        if installation in (ALL, owner) and api.delete(names.path(phase, name), Deadline())
    ]


def registered(api: Api) -> list[tuple[Phase, str, str]]:
    """Every Gatehouse configuration: its phase, its name and its installation."""
    return [
        (phase, found["metadata"]["name"], owner)
        for phase in Phase
        for found in api.page(names.path(phase), Deadline()).objects
        if (owner := owner_of(found))
    ]


def owner_of(configuration: JsonObject) -> str | None:
    """The installation's id, if a label or a hook shows one. It is in the name, which nobody can edit."""
    labelled = names.INSTALLATION_LABEL in dig_map(configuration, "metadata", "labels")
    hooks = (hook["name"] for hook in dig_list(configuration, "webhooks"))
    ours = labelled or any(hook.endswith(f".{names.DOMAIN}") for hook in hooks)
    return names.installation_in(configuration["metadata"]["name"]) if ours else None


def held(api: Api) -> set[str]:
    """The installations that must not register, with ALL for every one."""
    return set(dig_map(api.get(_HOLD_PATH, Deadline()), "data"))


def hold(api: Api, installation: str = ALL) -> None:
    data = {installation: f"since {kube_time(datetime.now(UTC))}"}
    body = {"metadata": {"name": names.HOLD, "labels": names.MANAGED}, "data": data}
    try:
        api.call("POST", _HOLD_PATH.rpartition("/")[0], Deadline(), body)
    except ApiError as error:
        if error.status != 409:
            raise
        api.call("PATCH", _HOLD_PATH, Deadline(), {"data": data}, content_type=MERGE_PATCH)


def lift(api: Api, installation: str = ALL) -> None:
    if installation == ALL:
        api.delete(_HOLD_PATH, Deadline())
    elif installation in held(api):
        api.call("PATCH", _HOLD_PATH, Deadline(), {"data": {installation: None}}, content_type=MERGE_PATCH)
