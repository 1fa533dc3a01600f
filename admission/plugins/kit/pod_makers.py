"""The resources that hold a pod's spec, OpenShift's among them."""

from admission.kube import kinds
from admission.kube.workloads import TEMPLATE_PATHS

POD_PATHS: dict[tuple[str, str], tuple[str, ...]] = {
    **{(group, kinds.guess_plural(kind)): path for (group, kind), path in TEMPLATE_PATHS.items()},
    ("apps.openshift.io", "deploymentconfigs"): ("spec", "template"),
}
"""For a (group, resource), the path of the map that holds the pod's `metadata` and `spec`."""
