from tests.admission.plugins.examples import Example, manifest

INGRESS = manifest("networking.k8s.io/v1", "Ingress")

EXAMPLES = {
    "v1": Example(INGRESS, refused=[""]),
    "extensions": Example(manifest("extensions/v1beta1", "Ingress"), refused=[""]),
    "update": Example(INGRESS, refused=[""], request={"operation": "UPDATE", "old": INGRESS}),
    "delete": Example(INGRESS, request={"operation": "DELETE"}),
    "ignored namespace": Example(INGRESS, {"ignoredNamespaces": ["shop"]}),
    "custom resource": Example(manifest("example.com/v1", "Ingress")),
}
