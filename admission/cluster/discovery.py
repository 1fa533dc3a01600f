"""What a cluster serves."""

import time
from dataclasses import dataclass

from admission.base.errors import LookupFailed
from admission.base.limits import Deadline
from admission.base.wildcard import wildcard_match
from admission.cluster.api import MAX_LIST_BYTES, Api
from admission.kube.kinds import ApiResource
from admission.values import JsonObject, dig, dig_list

MAX_AGE_SECONDS = 30.0
"""Of anything that is cached about a cluster. docs/cluster.md states it."""

_MISS_SECONDS = 1.0
_AGGREGATED = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,application/json"


@dataclass(frozen=True, slots=True)
class Discovery:
    resources: tuple[ApiResource, ...]
    """Of a resource's versions, the preferred one comes first."""
    listable: frozenset[ApiResource] = frozenset()
    unknown_groups: frozenset[str] = frozenset()
    """Groups whose own API server does not answer, so that they may hold more than is listed."""

    def find(self, api_version: str, kind: str) -> ApiResource | None:
        """With wildcards in `api_version`, the first that fits."""
        named = (one for one in self.resources if one.kind == kind)
        return next((one for one in named if wildcard_match(api_version, one.api_version)), None)


def discover(api: Api, deadline: Deadline) -> Discovery:
    resources, listable, unknown = [], set(), set()
    for root in ("/api", "/apis"):
        reply = api.call("GET", root, deadline, accept=_AGGREGATED, max_bytes=MAX_LIST_BYTES)
        if dig(reply, "kind") != "APIGroupDiscoveryList":
            raise LookupFailed("the cluster has no aggregated discovery; Kubernetes 1.30 or newer is needed")
        for item in dig_list(reply, "items"):
            group = dig(item, "metadata", "name") or ""
            for version in dig_list(item, "versions"):
                if version.get("freshness") == "Stale":
                    unknown.add(group)
                for entry in dig_list(version, "resources"):
                    resources.append(resource := _resource(group, version["version"], entry))
                    if "list" in dig_list(entry, "verbs"):
                        listable.add(resource)
    return Discovery(tuple(resources), frozenset(listable), frozenset(unknown))


def _resource(group: str, version: str, entry: JsonObject) -> ApiResource:
    subresources = {sub["subresource"]: _kind(sub) for sub in dig_list(entry, "subresources")}
    namespaced = entry.get("scope") == "Namespaced"
    return ApiResource(group, version, _kind(entry), entry["resource"], namespaced, subresources)


def _kind(entry: JsonObject) -> str:
    return dig(entry, "responseKind", "kind") or ""


class KindFinder:
    """Looks again for a kind that it does not know, so that a CRD may arrive at any time."""

    def __init__(self, api: Api) -> None:
        self._api = api
        self._last = (float("-inf"), Discovery(()))

    def find(self, api_version: str, kind: str, deadline: Deadline) -> ApiResource | None:
        now, (asked_at, known) = time.monotonic(), self._last
        if now - asked_at > (MAX_AGE_SECONDS if known.find(api_version, kind) else _MISS_SECONDS):
            known = discover(self._api, deadline)
            self._last = (now, known)
        found = known.find(api_version, kind)
        if found is None and api_version.rpartition("/")[0] in known.unknown_groups:
            raise LookupFailed(f"the server behind {api_version} does not answer")
        return found
