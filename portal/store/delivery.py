"""Bringing shared releases to the clusters of a fleet. It asks no apiserver, so none can hold it up."""

from dataclasses import replace
from functools import cache

from django.utils import timezone

from portal.clusters.models import Cluster
from portal.people.access import Access
from portal.store.contents import Contents
from portal.store.enforcement_checks import holding_back_faults
from portal.store.going_live import put_in_force, store_selected
from portal.store.models import Release
from portal.store.releases import parts_of, release_contents, shared_contents
from portal.store.selection import in_cluster
from portal.store.server_flags import flag_keys, without_asking


class Delivery:
    """Use it inside one `writing`. Clusters that are alike cost one compilation, and share one release."""

    def __init__(self, by: Access) -> None:
        self._by, self._began = by, timezone.now()
        self._contents, self._shared = cache(release_contents), cache(shared_contents)
        self._flags = flag_keys()
        self._checked: dict[object, Contents] = {}
        self._made: dict[object, Release] = {}

    def contents_in(self, cluster: Cluster, number: int) -> Contents:
        """What the cluster, whose row must be fresh, would make of that shared release."""
        live = replace(self._contents(cluster.live_number), holds=cluster.holds)
        return in_cluster(cluster, self._shared(number), parts_of(live, cluster).own)

    def deliver(self, cluster: Cluster, number: int) -> int | None:
        """Gives its live release, or None if it is pinned and takes this one when that ends.

        Raises Invalid, with nothing written, if it does not compile with the cluster's own documents.
        """
        row = Cluster.objects.filter(pk=cluster.pk)
        if (cluster := row.get()).pinned_by:
            row.update(shared_number=number)
            return None
        contents = self.contents_in(cluster, number)
        key = (cluster.live_number, number, contents.key, self._flags.get(cluster.pk))
        if key not in self._checked:
            self._checked[key] = holding_back_faults(without_asking(cluster), contents)
        contents = self._checked[key]
        if key in self._made and not contents.is_particular:
            release = self._made[key]
        elif number > cluster.live_number and contents.key == self._contents(number).key:
            release = Release.objects.get(number=number)
        elif contents.key == self._contents(cluster.live_number).key:
            row.update(shared_number=number)
            return cluster.live_number
        else:
            # Also for going back: a replica's progress is told by its number alone, so that only grows.
            release = store_selected(contents, number, cluster.live_number, self._by, cluster)
        self._made[key] = release
        put_in_force(cluster, release, number, self._by, is_new=release.created_at >= self._began)
        return release.number
