"""The checks of publishing, for each cluster that a shared release will reach."""

from collections import defaultdict
from dataclasses import replace
from functools import cache

from admission.base.errors import Invalid, PolicyError
from portal.clusters.context import context_of
from portal.clusters.models import Cluster, active_clusters
from portal.store.checks import Concerns, review
from portal.store.contents import Contents
from portal.store.models import Revision
from portal.store.releases import compile_contents, parts_of, release_contents
from portal.store.selection import in_cluster
from portal.store.server_flags import flag_keys, with_known_hosts, without_asking

_NAMED = 3


def review_fleet(shared: Contents, drafts: list[Revision]) -> Concerns:
    """Clusters that are alike are checked once, and with no call to their apiservers where that will do."""
    clusters, contents_of, flags = list(active_clusters()), cache(release_contents), flag_keys()
    known: dict[object, Concerns] = {}
    warnings: dict[str, list[Cluster]] = defaultdict(list)
    blockers: dict[str, list[Cluster]] = defaultdict(list)
    unselected = {draft for draft in drafts if not draft.removed}
    for cluster in clusters:
        live = replace(contents_of(cluster.live_number), holds=cluster.holds)
        contents = in_cluster(cluster, shared, parts_of(live, cluster).own)
        unselected.intersection_update(contents.dormant)
        key = (cluster.live_number, contents.key, flags.get(cluster.pk))
        if key not in known:
            known[key] = _review(cluster, contents, live, drafts, asks=False)
        # An enforcing step that would read more cannot wait in audit for a worker's check.
        found = _review(cluster, contents, live, drafts, asks=True) if known[key].blockers else known[key]
        for warning in found.warnings:
            warnings[warning].append(cluster)
        for blocker in found.blockers:
            blockers[str(blocker)].append(cluster)
    return Concerns(
        [
            *(
                text if len(where) == len(clusters) else _placed(text, where)
                for text, where in warnings.items()
            ),
            *sorted(f"{draft.entry} selects no cluster" for draft in unselected),
        ],
        [PolicyError(_placed(text, where)) for text, where in blockers.items()],
    )


def _review(
    cluster: Cluster, contents: Contents, live: Contents, drafts: list[Revision], *, asks: bool
) -> Concerns:
    try:
        release = compile_contents(contents)
    except Invalid as invalid:
        return Concerns(blockers=list(invalid.errors))
    context = with_known_hosts(context_of(cluster)) if asks else without_asking(cluster)
    found = review(context, release, live, {draft.entry.identity for draft in drafts}, unasked=not asks)
    found.warnings += (
        f"the shared {draft.entry} takes the place of the cluster's own"
        for draft in drafts
        if contents.revisions.get(draft.entry.identity) == draft
        and (before := live.revisions.get(draft.entry.identity))
        and before.entry.cluster_id
    )
    return found


def _placed(text: str, clusters: list[Cluster]) -> str:
    more = f" and {len(clusters) - _NAMED} more" if len(clusters) > _NAMED else ""
    return f"in {', '.join(map(str, clusters[:_NAMED]))}{more}: {text}"
