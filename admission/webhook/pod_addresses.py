"""Know a tenant's pod by its address, since its owner can learn the token.

The apiserver quotes a closed hook's URL when a call fails, and a user can make one fail with a short timeout.
"""

import logging
import time
from typing import NamedTuple

from admission.base.errors import LookupFailed
from admission.base.limits import Deadline
from admission.cluster.api import Api, path_of
from admission.registration.options import SYSTEM_NAMESPACES, Options
from admission.values import dig

LOOKUP_SECONDS = 1.0
SHORTEST_SECONDS, LONGEST_SECONDS = 1.0, 300.0
"""An answer is kept for as long as it has held so far, within these: a new pod's status shows its address
a moment late.
"""
MAX_ADDRESSES = 4096

log = logging.getLogger(__name__)


class _Answer(NamedTuple):
    pod: str
    since: float
    until: float


class PodAddresses:
    """An apiserver may call from a node's address or through a tunnel's pod, so those are no tenant's."""

    def __init__(self, api: Api, options: Options) -> None:
        self._api = api
        self._trusted = {*SYSTEM_NAMESPACES, options.home, *options.exclusions}
        self._answers: dict[str, _Answer] = {}

    def tenant_at(self, address: str) -> str:
        """The pod as NAMESPACE/NAME, or nothing."""
        last, now = self._answers.get(address), time.monotonic()
        if last and now < last.until:
            return last.pod
        if last:
            self._answers[address] = last._replace(until=now + LOOKUP_SECONDS)  # other calls need not wait
        elif len(self._answers) >= MAX_ADDRESSES:
            self._answers.clear()
        try:
            pod = self._look_up(address.removeprefix("::ffff:"))
        except LookupFailed as error:
            pod = last.pod if last else ""
            log.warning("It is not known whether the caller %s is a pod: %s", address, error)
        since = last.since if last and not (pod or last.pod) else now
        seconds = min(max(now - since, SHORTEST_SECONDS), LONGEST_SECONDS)
        self._answers[address] = _Answer(pod, since, time.monotonic() + seconds)
        return pod

    def _look_up(self, address: str) -> str:
        # With version 0 the apiserver answers from memory, and spares etcd a pass over every pod.
        query = {"fieldSelector": f"status.podIP={address}", "resourceVersion": "0"}
        holders = [
            pod
            for pod in self._api.page(path_of("v1", "pods"), Deadline(LOOKUP_SECONDS), query).objects
            if dig(pod, "status", "phase") not in ("Succeeded", "Failed")
        ]
        # A pod that is going may still show an address that another has got.
        if not holders or any(
            dig(pod, "spec", "hostNetwork") or pod["metadata"]["namespace"] in self._trusted
            for pod in holders
        ):
            return ""
        return "{namespace}/{name}".format_map(holders[0]["metadata"])
