"""Refuses exec and attach on a pod that has `hostPID`, `hostIPC`, `hostNetwork` or a privileged container.

Any container counts, init and ephemeral ones included, whichever is asked for. No user is exempt.
Port forwarding and proxying are not covered.

Differences from upstream: a pod that does not exist gives 404, and a failed lookup follows the step's
failure policy. Upstream answered both with 403.
"""

from collections.abc import Iterator

from admission.kube.read_paths import NOTHING
from admission.plugin import Plugin
from admission.plugins.kit.config import NoConfig
from admission.plugins.kit.sessions import LIVE_PODS, SESSION_FIX, SESSIONS, judge_pod, privileged_containers
from admission.rule import Violation
from admission.values import JsonObject, dig


def _escalations(pod: JsonObject) -> Iterator[Violation]:
    for field in ("hostPID", "hostIPC", "hostNetwork"):
        if dig(pod, "spec", field):
            yield Violation(
                f"exec and attach are refused, as the pod has {field}", f"spec.{field}", SESSION_FIX
            )
    yield from privileged_containers(pod)


PLUGIN = Plugin(
    name="DenyEscalatingExec",
    summary="Refuses exec and attach on pods that can reach their node.",
    config=NoConfig,
    targets=lambda _: SESSIONS,
    paths=lambda _: NOTHING,
    reads=lambda _: [LIVE_PODS],
    validate=lambda review, _, door: judge_pod(review, door, _escalations),
    background=False,
)
