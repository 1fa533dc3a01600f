"""Take an installation's hooks away for good, with no hold that a later installation would meet."""

import time

from admission.cluster.api import Api, path_of
from admission.limits import Deadline
from admission.registration import names
from admission.registration.options import Service
from admission.registration.removal import owner_of, remove
from admission.review import Phase
from admission.values import dig_list, dig_map

QUIET_SECONDS = 3.0
"""Each apiserver learns a moment later that a right is gone."""


def uninstall(api: Api, service: Service, binding: str) -> list[str]:
    """`binding` is what lets the workers register. Gives what was removed, as KIND/NAME."""
    api.delete(path_of("rbac.authorization.k8s.io/v1", "clusterrolebindings", name=binding), Deadline())
    removed: list[str] = []
    quiet_since = time.monotonic()
    while True:
        for installation in _installations_at(api, service):
            removed += remove(api, installation)
            quiet_since = time.monotonic()
        if time.monotonic() - quiet_since >= QUIET_SECONDS:
            return removed
        time.sleep(0.25)


def _installations_at(api: Api, service: Service) -> set[str]:
    """Several, if the database was once replaced. Asking that would fail when it is needed most."""
    wanted = {"namespace": service.namespace, "name": service.name}
    return {
        owner
        for phase in Phase
        for configuration in api.page(names.path(phase), Deadline()).objects
        for hook in dig_list(configuration, "webhooks")
        if wanted.items() <= dig_map(hook, "clientConfig", "service").items()
        and (owner := owner_of(configuration))
    }
