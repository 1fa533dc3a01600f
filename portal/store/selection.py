"""What one cluster makes of the shared documents and its own."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import orjson
from django.db.models import Q

from admission.documents.identity import Identity
from admission.documents.kinds import GROUP, Role
from admission.engine.cluster_selector import ClusterSelector
from admission.values import Json, dig, dig_list
from portal.clusters.models import Cluster
from portal.store.contents import DROPPED, Contents, step_key
from portal.store.models import Entry, Revision
from portal.store.releases import (
    is_alone,
    live_contents,
    parts_of,
    release_contents,
    shared_contents,
    shared_number,
)


class _Step(NamedTuple):
    policy: str
    cluster_modes: list[Json]


def in_cluster(
    cluster: Cluster, shared: Contents, own: Contents, forced: Collection[Identity] = ()
) -> Contents:
    """Under the holds of `own`. A shared document comes before the cluster's own of the same name."""
    offered = (*own.revisions.values(), *shared.revisions.values())
    chosen = {
        one.entry.identity: one
        for one in offered
        if one.entry.identity in forced or _selects(selector_of(one), cluster)
    }
    dormant = tuple(one for one in offered if chosen.get(one.entry.identity) is not one)
    # A shared chain must not switch off the cluster's own namesake of a policy that it names.
    own_chained = {i for i in own.chained if i not in chosen or chosen[i].entry.cluster_id}
    shared_chained = {i for i in shared.chained if i not in chosen or not chosen[i].entry.cluster_id}
    contents = Contents(chosen, frozenset(own_chained | shared_chained), own.holds, dormant)
    return replace(contents, selection=dict((*_modes(contents, cluster), *_dropped(contents))))


def everywhere(contents: Contents) -> Contents:
    """As if every document selected the cluster, and no mode did."""
    return replace(contents, selection=dict(_dropped(contents)))


def with_changes(
    cluster: Cluster, revisions: Iterable[Revision], *, base: int | None = None, for_trying: bool = False
) -> Contents:
    """What the cluster will enforce once these drafts are published, and have reached it.

    `base` stands in for its live release. `for_trying` puts the drafts in force whatever they select.
    """
    cluster, revisions = Cluster.objects.get(pk=cluster.pk), list(revisions)
    shared, own = parts_of(live_contents(cluster) if base is None else release_contents(base), cluster)
    new_shared = [one for one in revisions if not one.entry.cluster_id]
    if not (alone := is_alone()):
        shared = shared_contents(shared_number() if new_shared else cluster.shared_number)
    shared = shared.with_revisions(new_shared)
    own = own.with_revisions(one for one in revisions if one.entry.cluster_id)
    named = Contents(own.revisions | shared.revisions).named_policies()
    shared = shared.chaining(named if alone else shared.named_policies())
    return in_cluster(
        cluster, shared, own.chaining(named), {r.entry.identity for r in revisions if for_trying}
    )


def selector_of(revision: Revision) -> Json:
    """As it is written. None for a document that is for every cluster."""
    is_ours = revision.entry.group == GROUP and '"clusters"' in revision.body
    return revision.settings.get("clusters") or (_in_spec(revision.body) if is_ours else None)


def references_elsewhere(owner: int | None) -> set[str]:
    """What a chain of this cluster, or a shared one, may name although the cluster at hand lacks it."""
    others = Q(cluster__removed_at__isnull=False) if is_alone() else Q(cluster__isnull=owner is not None)
    names = Entry.objects.filter(others, role=Role.POLICY).values_list("group", "kind", "namespace", "name")
    return _references(Identity(*name) for name in names.distinct())


def _modes(contents: Contents, cluster: Cluster) -> Iterator[tuple[str, str]]:
    for identity, revision in contents.revisions.items():
        if mode := _first_mode(dig_list(revision.settings, "clusterModes"), cluster):
            yield identity.full, mode
        for index, step in enumerate(_steps_of(revision)):
            if mode := _first_mode(step.cluster_modes, cluster):
                yield step_key(identity, index), mode


def _first_mode(choices: list[Json], cluster: Cluster) -> str:
    for choice in choices:
        if _selects(choice["clusters"], cluster):
            return str(choice["mode"] or "off")  # YAML reads a bare `off` as false
    return ""


def _dropped(contents: Contents) -> Iterator[tuple[str, str]]:
    """The steps whose policy is for other clusters. One that names no policy at all stays, as a mistake."""
    chains = {i: one for i, one in contents.revisions.items() if any(s.policy for s in _steps_of(one))}
    if not chains:
        return
    present = _references(contents.policies())
    # The bare name of a policy that is left out must not come to mean a tenant's namesake.
    absent = (one.entry for one in contents.dormant if one.entry.identity not in contents.revisions)
    left_out = [entry for entry in absent if entry.role == Role.POLICY]
    for identity, chain in chains.items():
        owner = chain.entry.cluster_id
        meant = _references(entry.identity for entry in left_out if entry.cluster_id == owner)
        for index, (name, _) in enumerate(_steps_of(chain)):
            is_missing = bool(name) and name not in present
            if name in meant or (is_missing and _is_elsewhere(name, owner, left_out)):
                yield step_key(identity, index), DROPPED


def _is_elsewhere(name: str, owner: int | None, left_out: list[Entry]) -> bool:
    return name in _references(entry.identity for entry in left_out) or name in references_elsewhere(owner)


def _references(policies: Iterable[Identity]) -> set[str]:
    return {reference for policy in policies for reference in policy.references}


def _selects(written: Json, cluster: Cluster) -> bool:
    return not written or _parsed(orjson.dumps(written)).selects(cluster.name, cluster.labels)


def _steps_of(revision: Revision) -> tuple[_Step, ...]:
    return _steps_in(revision.body) if revision.entry.role == Role.CHAIN else ()


@lru_cache(maxsize=1024)
def _parsed(selector: bytes) -> ClusterSelector:
    return ClusterSelector.model_validate(orjson.loads(selector))


@lru_cache(maxsize=1024)
def _in_spec(body: str) -> Json:
    return dig(orjson.loads(body), "spec", "clusters")


@lru_cache(maxsize=256)
def _steps_in(body: str) -> tuple[_Step, ...]:
    steps = dig_list(orjson.loads(body), "spec", "steps")
    return tuple(_Step(step.get("policy") or "", dig_list(step, "clusterModes")) for step in steps)
