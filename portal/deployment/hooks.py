"""The hooks that Gatehouse installations have in a cluster."""

from collections.abc import Iterator

from admission.base.limits import Deadline
from admission.cluster.api import Api
from admission.kube.review import Phase
from admission.registration import names
from admission.registration.options import Service
from admission.registration.removal import owner_of
from admission.values import JsonObject, dig_list, dig_map


def registered_hooks(api: Api) -> Iterator[tuple[str, JsonObject]]:
    """Each hook's installation and its `clientConfig`."""
    for phase in Phase:
        for configuration in api.page(names.path(phase), Deadline()).objects:
            if owner := owner_of(configuration):
                for hook in dig_list(configuration, "webhooks"):
                    yield owner, hook["clientConfig"]


def calls(client_config: JsonObject, service: Service | None) -> bool:
    """The hooks of several installations can, if the database was once replaced."""
    called = dig_map(client_config, "service")
    return service is not None and (called.get("namespace"), called.get("name")) == service[:2]
