"""The names and marks of what Gatehouse registers."""

from admission.cluster.api import path_of
from admission.review import Phase
from admission.rule import FailurePolicy

API_VERSION = "admissionregistration.k8s.io/v1"
KINDS = {Phase.MUTATE: "MutatingWebhookConfiguration", Phase.VALIDATE: "ValidatingWebhookConfiguration"}

DOMAIN = "gatehouse.dev"
INSTALLATION_LABEL = f"{DOMAIN}/installation"
MANAGED = {"app.kubernetes.io/managed-by": "gatehouse", f"{DOMAIN}/registration": "true"}
PRUNABLE = {"kubectl.kubernetes.io/last-applied-configuration": "{}"}
"""The emergency exit by kubectl is an `apply --prune`, which deletes only what carries this."""

HOLD_NAMESPACE = "kube-system"
HOLD = "gatehouse-unregistered"
"""A ConfigMap. Each key is the id of an installation that must not register, or `all`."""


def configuration(installation: str) -> str:
    return f"gatehouse-{installation}"


def hook(phase: Phase, policy: FailurePolicy) -> str:
    return f"{phase}-{policy.lower()}.{DOMAIN}"


def path(phase: Phase, name: str | None = None) -> str:
    return path_of(API_VERSION, f"{KINDS[phase].lower()}s", name=name)
