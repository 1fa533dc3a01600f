from tests.admission.plugins.examples import Example, manifest
from tests.support.engine import pod

KEY = "cluster-autoscaler.kubernetes.io/safe-to-evict"

EXAMPLES = {
    "no annotations": Example(pod(), becomes=pod(annotations={KEY: "true"})),
    "null annotations": Example(pod(annotations=None), becomes=pod(annotations={KEY: "true"})),
    "others stay": Example(pod(annotations={"a": "b"}), becomes=pod(annotations={"a": "b", KEY: "true"})),
    "a value stays": Example(pod(annotations={KEY: "false"})),
    "ignored namespace": Example(pod(), {"ignoredNamespaces": ["shop"]}),
    "custom resource": Example(manifest("example.com/v1", "Pod")),
}
