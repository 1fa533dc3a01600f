from admission.kube.workloads import CONTAINER_LISTS
from tests.admission.plugins.kit.constraints.common import PRIVILEGED
from tests.admission.plugins.kit.constraints.rows import entering
from tests.admission.plugins.world import DEBUG, pod_with

EXAMPLES = {
    "host namespaces": entering(pod_with(hostPID=True, hostIPC=True, hostNetwork=True)),
    **{
        group: entering(
            pod_with(**{group: [DEBUG | PRIVILEGED]}), [f"spec.{group}[0].securityContext.privileged"]
        )
        for group in CONTAINER_LISTS
    },
    "no such pod": entering(None, [""]),
    "attach": entering(
        pod_with(containers=[DEBUG | PRIVILEGED]),
        ["spec.containers[0].securityContext.privileged"],
        subresource="attach",
    ),
    "port forwarding": entering(pod_with(containers=[DEBUG | PRIVILEGED]), subresource="portforward"),
}
