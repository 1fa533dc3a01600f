from tests.admission.plugins.examples import Example, manifest

BETA = "service.beta.kubernetes.io/"
SCHEME, LEGACY = f"{BETA}aws-load-balancer-scheme", f"{BETA}aws-load-balancer-internal"
BALANCER = {"type": "LoadBalancer"}


def row(provider, annotations, refused=False, **config):
    service = manifest("v1", "Service", BALANCER, annotations=annotations)
    return Example(service, {"provider": provider, **config}, ["metadata.annotations"] if refused else [])


EXAMPLES = {
    "no annotation": row("gcp", None, refused=True),
    "gcp": row("gcp", {"networking.gke.io/load-balancer-type": "Internal"}),
    "gcp, older key": row("gcp", {"cloud.google.com/load-balancer-type": "Internal"}),
    "azure": row("azure", {f"{BETA}azure-load-balancer-internal": "true"}),
    "azure, false": row("azure", {f"{BETA}azure-load-balancer-internal": "false"}, refused=True),
    "openstack": row("openstack", {f"{BETA}openstack-internal-load-balancer": "true"}),
    "aws": row("aws", {SCHEME: "internal"}),
    "aws, older key": row("aws", {LEGACY: "0.0.0.0/0"}),
    "aws, the scheme wins": row("aws", {SCHEME: "internet-facing", LEGACY: "true"}, refused=True),
    "another provider's key": row("azure", {SCHEME: "internal"}, refused=True),
    "ignored namespace": row("aws", None, ignoredNamespaces=["shop"]),
    "node port": Example(manifest("v1", "Service", {"type": "NodePort"}), {"provider": "aws"}),
    "custom resource": Example(manifest("serving.knative.dev/v1", "Service", BALANCER), {"provider": "aws"}),
}
