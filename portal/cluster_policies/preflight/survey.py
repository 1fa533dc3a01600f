"""What the checks share."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from admission.base.limits import Deadline
from admission.cluster.api import Api, path_of
from admission.cluster.discovery import Discovery, discover
from admission.engine.release import Release
from admission.kube.kinds import ApiResource
from admission.kube.review import Phase
from admission.policies.family import Predecessor
from admission.registration import names
from admission.releases.predecessors import PREDECESSORS, predecessor_of
from admission.values import JsonObject, dig, dig_list
from portal.clusters.context import ClusterContext
from portal.clusters.holds import Holds
from portal.store.releases import compile_contents, live_contents


@dataclass
class Survey:
    context: ClusterContext
    api: Api
    expiring_kinds: tuple[str, ...]
    """KIND[.GROUP] of those whose objects Gatehouse deletes when their label says so."""

    @cached_property
    def discovery(self) -> Discovery:
        return discover(self.api, Deadline())

    @cached_property
    def release(self) -> Release:
        """As it will be once shadow mode has ended."""
        live = live_contents(self.context.cluster)
        return compile_contents(replace(live, holds=Holds(live.holds.lowered)))

    @cached_property
    def engines(self) -> list[Predecessor]:
        """Those whose kinds the cluster serves."""
        served = [predecessor_of(group) for group in {one.group for one in self.discovery.resources}]
        return [engine for engine in PREDECESSORS.values() if engine in served]

    @cached_property
    def listable(self) -> list[ApiResource]:
        """Each in its preferred version."""
        found: dict[tuple[str, str], ApiResource] = {}
        for one in filter(self.discovery.listable.__contains__, self.discovery.resources):
            found.setdefault((one.group, one.resource), one)
        return list(found.values())

    @cached_property
    def _hooks(self) -> list[JsonObject]:
        pages = (page for phase in Phase for page in self.api.pages(names.path(phase)))
        return [hook for page in pages for one in page.objects for hook in dig_list(one, "webhooks")]

    def hooks_of(self, engine: Predecessor) -> list[JsonObject]:
        """Raises LookupFailed."""
        return [hook for hook in self._hooks if hook["name"] in engine.hooks]

    def objects(
        self, api_version: str, resource: str, namespace: str = "", label: str = ""
    ) -> Iterator[JsonObject]:
        """Raises LookupFailed."""
        for page in self.api.pages(path_of(api_version, resource, namespace), selector=label):
            yield from page.objects


def title_of(obj: JsonObject) -> str:
    parts = (dig(obj, "metadata", part) for part in ("namespace", "name"))
    return f"{obj['kind']} {'/'.join(filter(None, parts))}"


def some_of(titles: Iterable[str], most: int = 5) -> str:
    listed = sorted(titles)
    return ", ".join(listed[:most]) + (f" and {len(listed) - most} more" if listed[most:] else "")
