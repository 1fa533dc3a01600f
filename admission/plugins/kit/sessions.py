"""Exec and attach. Their requests carry only options, so the pod has to be fetched."""

from collections.abc import Callable, Iterable, Iterator

from admission.cluster.door import Door
from admission.cluster.queries import Get, Read
from admission.kube.review import Review
from admission.kube.workloads import containers
from admission.plugin import Yielded
from admission.plugins.kit.lookups import not_found
from admission.rule import Violation
from admission.targets import Target
from admission.values import JsonObject, dig, format_path

SESSIONS = tuple(
    Target(group="", resource="pods", subresource=name, operations=frozenset({"CONNECT"}))
    for name in ("exec", "attach")
)
# Not cached: a cache could still hold an earlier, harmless pod of the same name.
LIVE_PODS = Read("v1", "pods")
SESSION_FIX = "read its logs, or work in a pod without that"


def judge_pod(
    review: Review, door: Door, judge: Callable[[JsonObject], Iterable[Yielded]]
) -> Iterable[Yielded]:
    pod = door.ask(Get("v1", "pods", review.namespace, review.name))
    return not_found("pod", review.name, "", "check its name") if pod is None else judge(pod)


def privileged_containers(pod: JsonObject) -> Iterator[Violation]:
    for path, container in containers(pod):
        if dig(container, "securityContext", "privileged"):
            cause = f"exec and attach are refused, as the container {container.get('name')!r} is privileged"
            yield Violation(cause, format_path((*path, "securityContext", "privileged")), SESSION_FIX)
