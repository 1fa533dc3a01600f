from dataclasses import replace

from tests.admission.plugins.kit.constraints.common import PRIVILEGED
from tests.admission.plugins.kit.constraints.rows import OF_APP, entering, secured, session
from tests.admission.plugins.world import DEBUG

EXAMPLES = {
    "plain": entering(secured({"privileged": False}, hostPID=False)),
    **{
        field: entering(secured(**{field: True}), [f"spec.{field}"])
        for field in ("hostPID", "hostIPC", "hostNetwork")
    },
    "privileged, by attach": entering(
        secured({"privileged": True}), [f"{OF_APP}privileged"], subresource="attach"
    ),
    "port forwarding": entering(secured(hostPID=True), subresource="portforward"),
    "no such pod": entering(None, [""]),
    "proxying": entering(secured(hostPID=True), subresource="proxy"),
    **{
        group: entering(
            secured(**{group: [DEBUG | PRIVILEGED]}), [f"spec.{group}[0].securityContext.privileged"]
        )
        for group in ("initContainers", "ephemeralContainers")
    },
    "an administrator": replace(
        entering(secured(hostPID=True), ["spec.hostPID"]),
        request=session() | {"userInfo": {"groups": ["system:masters"]}},
    ),
}
