"""Refuses exec and attach on a pod that has a privileged container, whichever container is asked for.

Init and ephemeral containers count, and no user is exempt. Host namespaces pass: DenyEscalatingExec
covers those too, and makes this plugin redundant.

Differences from upstream: a pod that does not exist gives 404, and a failed lookup follows the step's
failure policy. Upstream answered both with 403.
"""

from admission.kube.read_paths import NOTHING
from admission.plugin import Plugin
from admission.plugins.kit.config import NoConfig
from admission.plugins.kit.sessions import LIVE_PODS, SESSIONS, judge_pod, privileged_containers

PLUGIN = Plugin(
    name="DenyExecOnPrivileged",
    summary="Refuses exec and attach on privileged pods.",
    config=NoConfig,
    targets=lambda _: SESSIONS,
    paths=lambda _: NOTHING,
    reads=lambda _: [LIVE_PODS],
    validate=lambda review, _, door: judge_pod(review, door, privileged_containers),
    background=False,
)
