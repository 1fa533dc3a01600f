"""The command that installs a cluster's agent."""

import shlex

from portal.clusters.models import Cluster
from portal.config import config
from portal.store.installation import installation_id

CHART = "deploy/helm/gatehouse"
UNKNOWN_URL = "https://PORTAL"
UNKNOWN_IMAGE = "REGISTRY/gatehouse"


def helm_command(cluster: Cluster, token: str) -> str:
    """What this process does not know stands in capitals. The context is named, so none is hit by chance."""
    secure = (url.rstrip("/") for url in config.portal.portal_url if url.startswith("https://"))
    values = {
        "image.repository": config.fleet.image_repository or UNKNOWN_IMAGE,
        "registration.installationId": installation_id(),
        "agent.server": next(secure, UNKNOWN_URL),
        "agent.token": token,
    }
    lines = [
        f"helm upgrade --install gatehouse {CHART} --kube-context {cluster.name}",
        "--namespace gatehouse --create-namespace",
        *(f"--set-string {shlex.quote(f'{key}={value}')}" for key, value in values.items()),
    ]
    return " \\\n  ".join(lines)
