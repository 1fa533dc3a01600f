"""A set of revisions, such as a release or the drafts, as the documents that it stands for."""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

from admission.documents.document import Document
from admission.documents.identity import Identity, Names
from admission.documents.kinds import API_VERSION, Role
from admission.releases.linking import resolve_steps
from admission.values import JsonObject, dig_list, with_value
from portal.clusters.holds import Holds
from portal.store.lowered_modes import capped, lowered_chain
from portal.store.models import Revision

DROPPED = ""
"""In `Contents.selection`, for a step whose policy is for other clusters."""


@dataclass(frozen=True)
class Contents:
    revisions: dict[Identity, Revision] = field(default_factory=dict)
    chained: frozenset[Identity] = frozenset()
    """Policies that a chain has named, and that therefore run nowhere else."""
    holds: Holds = field(default_factory=Holds)
    dormant: tuple[Revision, ...] = ()
    """Published, and not in force: they do not select the cluster, or a shared namesake comes first."""
    selection: dict[str, str] = field(default_factory=dict)
    """The modes that select the cluster, by a policy's full name or by `step_key`."""

    @property
    def key_in_force(self) -> object:
        """Equal for two that have the same documents in force."""
        revisions = frozenset(revision.pk for revision in self.revisions.values())
        return revisions, self.chained.intersection(self.revisions), frozenset(self.selection.items())

    @property
    def key(self) -> object:
        """Equal for two that would be stored alike."""
        dormant = frozenset(revision.pk for revision in self.dormant)
        return self.key_in_force, dormant, self.chained, frozenset(self.holds.listing().items())

    @property
    def is_particular(self) -> bool:
        """Whether it has holds or documents of one cluster."""
        return bool(self.holds) or any(r.entry.cluster_id for r in (*self.revisions.values(), *self.dormant))

    def with_revisions(self, revisions: Iterable[Revision]) -> "Contents":
        """For documents as they are written. What a cluster makes of them is for `selection` to say."""
        merged = self.revisions | {revision.entry.identity: revision for revision in revisions}
        present = {identity: revision for identity, revision in merged.items() if not revision.removed}
        declared = {identity for identity, revision in present.items() if revision.settings.get("chained")}
        return Contents(present, frozenset(self.chained & present.keys() | declared), self.holds)

    def written(self) -> "Contents":
        """Before any cluster's choice among them. Of two namesakes it has the shared one."""
        both = sorted((*self.dormant, *self.revisions.values()), key=lambda one: not one.entry.cluster_id)
        return Contents({one.entry.identity: one for one in both}, self.chained, self.holds)

    def chaining(self, policies: set[Identity]) -> "Contents":
        return replace(self, chained=self.chained | policies.intersection(self.revisions))

    def policies(self) -> list[Identity]:
        return [i for i, revision in self.revisions.items() if revision.entry.role == Role.POLICY]

    def named_policies(self) -> set[Identity]:
        names = Names(self.policies())
        chains = (revision for revision in self.revisions.values() if revision.entry.role == Role.CHAIN)
        return {policy for chain in chains for policy in resolve_steps(chain.document(), names, []).values()}

    def documents(self) -> Iterator[Document]:
        """In a fixed order, with a PolicySettings after each policy that has something stored beside it."""
        policies = self.policies()
        for identity, revision in sorted(self.revisions.items(), key=lambda pair: _order(pair[0])):
            if revision.entry.role == Role.CHAIN:
                chain = self._selected(identity, revision.document())
                yield lowered_chain(chain, self.holds, policies) if self.holds else chain
                continue
            yield revision.document()
            settings = revision.settings | ({"chained": True} if identity in self.chained else {})
            if mode := self.selection.get(identity.full):
                settings["mode"] = mode
            if revision.entry.role == Role.POLICY and (ceiling := self.holds.ceiling_of(identity.full)):
                settings = capped(settings, ceiling)
            if settings:
                yield Document(settings_body(identity, settings))

    def export(self) -> str:
        """A chain that names a policy says by itself that it is chained, so that is left out."""
        plain = replace(self, chained=self.chained - self.named_policies(), selection={})
        return "---\n".join(document.text for document in plain.documents())

    def _selected(self, identity: Identity, chain: Document) -> Document:
        steps = dig_list(chain.body, "spec", "steps")
        modes = [self.selection.get(step_key(identity, index)) for index in range(len(steps))]
        if all(mode is None for mode in modes):
            return chain
        pairs = zip(steps, modes, strict=True)
        kept = [step | {"mode": mode} if mode else step for step, mode in pairs if mode != DROPPED]
        return replace(chain, body=with_value(chain.body, ("spec", "steps"), kept), edited=True)


def step_key(chain: Identity, index: int) -> str:
    return f"{chain.name}#{index}"


def settings_body(identity: Identity, settings: JsonObject) -> JsonObject:
    # Policies of different kinds or namespaces may share a name; their settings may not.
    name = f"{identity.name[:200]}-{hashlib.sha256(identity.full.encode()).hexdigest()[:8]}"
    spec = {"policy": identity.full, **{key: _sorted(settings[key]) for key in sorted(settings)}}
    return {"apiVersion": API_VERSION, "kind": "PolicySettings", "metadata": {"name": name}, "spec": spec}


def _sorted(value: object) -> object:
    return dict(sorted(value.items())) if isinstance(value, dict) else value


def _order(identity: Identity) -> tuple[bool, str, Identity]:
    return identity.kind == "Chain", identity.name, identity
