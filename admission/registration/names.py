"""The names and marks of what Gatehouse registers."""

from admission.cluster.api import path_of
from admission.kube.review import Phase
from admission.rule import FailurePolicy

API_VERSION = "admissionregistration.k8s.io/v1"
KINDS = {Phase.MUTATE: "MutatingWebhookConfiguration", Phase.VALIDATE: "ValidatingWebhookConfiguration"}

DOMAIN = "gatehouse.dev"
INSTALLATION_LABEL = f"{DOMAIN}/installation"
MANAGED_BY = {"app.kubernetes.io/managed-by": "gatehouse"}
MANAGED = MANAGED_BY | {f"{DOMAIN}/registration": "true"}
PRUNABLE = {"kubectl.kubernetes.io/last-applied-configuration": "{}"}
"""The emergency exit by kubectl is an `apply --prune`, which deletes only what carries this."""

HOLD_NAMESPACE = "kube-system"
HOLD = "gatehouse-unregistered"
"""A ConfigMap. Each key is the id of an installation that must not register, or `all`."""

DEFAULT_POLICY, CHECK_POLICY, VERIFY = "default-policy", "check-policy", "verify"
"""Each is a hook's first label, and its path on the webhook."""
POLICIES = "policies"
ANNOUNCE, ANNOUNCED = "mutate/announce", "mutate/announced"
"""The paths of a pair of hooks that tells a first call from a second."""

COMPONENT = "gatehouse"
"""The `reportingComponent` of our Events."""
PROBE_LABEL = f"{DOMAIN}/probe"
PROBE_ANSWER = "The webhook was called."


def configuration(installation: str, purpose: str = "") -> str:
    """The purpose is POLICIES or VERIFY; the two for resources have none."""
    return f"gatehouse-{installation}-{purpose}".removesuffix("-")


def installation_in(name: str) -> str:
    return name.removeprefix("gatehouse-").removesuffix(f"-{POLICIES}").removesuffix(f"-{VERIFY}")


def hook(phase: Phase, policy: FailurePolicy, converts: bool = False) -> str:
    return f"{phase}-{policy.lower()}{'-converted' if converts else ''}.{DOMAIN}"


def path(phase: Phase, name: str | None = None) -> str:
    return path_of(API_VERSION, f"{KINDS[phase].lower()}s", name=name)
