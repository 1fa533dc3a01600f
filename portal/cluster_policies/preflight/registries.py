"""The clouds' registries, to which the old engine logs in by itself."""

from admission.base.errors import describe
from admission.base.wildcard import wildcard_match
from admission.cluster.hosts import REGISTRY_MARK
from admission.images.credentials import names_registry
from admission.releases.predecessors import predecessor_of
from portal.cluster_policies.preflight.checklist import Answer
from portal.cluster_policies.preflight.survey import Survey

_CLOUDS = ("*.dkr.ecr*.amazonaws.com*", "gcr.io", "*.gcr.io", "*-docker.pkg.dev", "*.azurecr.*")
_IN_THE_FILE = (
    "in the file of --registry-config, name its credential helper, "
    "or give it an empty entry under auths if its images are public or pull secrets serve"
)


def logins(survey: Survey) -> Answer:
    """Only the operator can tell whether the cloud's identity was in use, and says so in that file."""
    found = set[str]()
    for step, rule in survey.release.active_rules():
        if not (engine := step.policy and predecessor_of(step.policy.group)):
            continue
        for host in (one.removeprefix(REGISTRY_MARK) for one in rule.hosts if one.startswith(REGISTRY_MARK)):
            is_cloud = any(wildcard_match(cloud, host) for cloud in _CLOUDS)
            if is_cloud and not names_registry(survey.context.connection.registry_config, host):
                cause = f"{engine.name} logs in to {host} with its cloud's identity, and Gatehouse would not"
                found.add(describe(step.name, cause, _IN_THE_FILE))
    return Answer(sorted(found))
