"""Know a tenant's pod by its address, since its owner can learn the token.

The apiserver quotes a closed hook's URL when a call fails, and a user can make one fail with a short timeout.
"""

import logging
import threading
import time
from ipaddress import ip_address, ip_network
from typing import NamedTuple

from cachetools import TTLCache

from admission.base.errors import LookupFailed
from admission.base.limits import Deadline
from admission.cluster.api import Api, path_of
from admission.registration.options import SYSTEM_NAMESPACES, Options
from admission.values import JsonObject, dig, dig_list, dig_map

LOOKUP_SECONDS = 1.0
SHORTEST_SECONDS, LONGEST_SECONDS = 1.0, 300.0
"""An answer is kept for as long as it has held so far, within these: a new pod's status shows its address
a moment late.
"""
MAX_ADDRESSES = 4096
MAX_NODES = 8192

_KEEP_TO_THE_RANGE = ("FlannelIsUp", "RouteCreated")
"""The reasons that a Node's network gives where only its pods get the addresses of its range. In others,
such as Calico's and Cilium's, any of them can be a machine's own, from which the apiserver's calls come.
"""
_NODES_OWN = 3
"""The first addresses of a range are those of its bridge and its tunnel."""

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
        self._ranges = TTLCache[str, list[str]](MAX_NODES, LONGEST_SECONDS)
        self._lock = threading.Lock()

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
        deadline = Deadline(LOOKUP_SECONDS)
        holders = self._pods(f"status.podIP={address}", deadline) or self._starting_at(address, deadline)
        # A pod that is going may still show an address that another has got.
        if not holders or not all(map(self._is_a_tenants, holders)):
            return ""
        return "{namespace}/{name}".format_map(holders[0]["metadata"])

    def _is_a_tenants(self, pod: JsonObject) -> bool:
        return not dig(pod, "spec", "hostNetwork") and pod["metadata"]["namespace"] not in self._trusted

    def _starting_at(self, address: str, deadline: Deadline) -> list[JsonObject]:
        """The pods that may have the address, though none shows it. A `postStart` hook can keep it so."""
        starting = filter(self._is_a_tenants, self._pods("status.podIP=,spec.nodeName!=", deadline))
        for node in {pod["spec"]["nodeName"] for pod in starting}:
            if any(_is_for_pods(address, one) for one in self._ranges_of(node, deadline)):
                # One may have got its address since the first look.
                return [
                    pod
                    for pod in self._pods(f"spec.nodeName={node}", deadline)
                    if not dig(pod, "spec", "hostNetwork")
                    and (not (held := dig_list(pod, "status", "podIPs")) or {"ip": address} in held)
                ]
        return []

    def _ranges_of(self, name: str, deadline: Deadline) -> list[str]:
        """Those of a node that only its pods use."""
        with self._lock:
            ranges = self._ranges.get(name)
        if ranges is None:
            node = self._api.get(path_of("v1", "nodes", name=name), deadline)
            is_certain = "node-role.kubernetes.io/control-plane" not in dig_map(
                node, "metadata", "labels"
            ) and any(
                one.get("type") == "NetworkUnavailable" and one.get("reason") in _KEEP_TO_THE_RANGE
                for one in dig_list(node, "status", "conditions")
            )
            ranges = dig_list(node, "spec", "podCIDRs") if is_certain else []
            with self._lock:
                self._ranges[name] = ranges
        return ranges

    def _pods(self, selector: str, deadline: Deadline) -> list[JsonObject]:
        # With version 0 the apiserver answers from memory, and spares etcd a pass over every pod.
        query = {"fieldSelector": selector, "resourceVersion": "0"}
        found = self._api.page(path_of("v1", "pods"), deadline, query).objects
        return [pod for pod in found if dig(pod, "status", "phase") not in ("Succeeded", "Failed")]


def _is_for_pods(address: str, cidr: str) -> bool:
    caller, network = ip_address(address), ip_network(cidr, strict=False)
    return caller in network and int(caller) - int(network.network_address) >= _NODES_OWN
