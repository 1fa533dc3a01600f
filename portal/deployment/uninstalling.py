"""Take an installation's hooks away for good, with no hold that a later installation would meet."""

import time

from admission.base.limits import Deadline
from admission.cluster.api import Api, path_of
from admission.registration.options import Service
from admission.registration.removal import remove
from portal.deployment.hooks import calls, registered_hooks

QUIET_SECONDS = 3.0
"""Each apiserver learns a moment later that a right is gone."""


def uninstall(api: Api, service: Service, binding: str) -> list[str]:
    """`binding` is what lets the workers register. Gives what was removed, as KIND/NAME.

    It goes by the Service, since the database, which knows the installation's id, may be gone.
    """
    api.delete(path_of("rbac.authorization.k8s.io/v1", "clusterrolebindings", name=binding), Deadline())
    removed: list[str] = []
    quiet_since = time.monotonic()
    while True:
        for installation in {owner for owner, client in registered_hooks(api) if calls(client, service)}:
            removed += remove(api, installation)
            quiet_since = time.monotonic()
        if time.monotonic() - quiet_since >= QUIET_SECONDS:
            return removed
        time.sleep(0.25)
