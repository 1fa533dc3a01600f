"""A set of revisions, such as a release or the drafts, as the documents that it stands for."""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

from admission.documents.document import Document
from admission.documents.identity import Identity, Names
from admission.documents.kinds import API_VERSION, Role
from admission.releases.linking import resolve_steps
from admission.values import JsonObject
from portal.clusters.holds import Holds
from portal.store.lowered_modes import capped, lowered_chain
from portal.store.models import Revision


@dataclass(frozen=True)
class Contents:
    revisions: dict[Identity, Revision] = field(default_factory=dict)
    chained: frozenset[Identity] = frozenset()
    """Policies that a chain has named, and that therefore run nowhere else."""
    holds: Holds = field(default_factory=Holds)

    def with_revisions(self, revisions: Iterable[Revision]) -> "Contents":
        merged = self.revisions | {revision.entry.identity: revision for revision in revisions}
        present = {identity: revision for identity, revision in merged.items() if not revision.removed}
        declared = {identity for identity, revision in present.items() if revision.settings.get("chained")}
        return Contents(present, frozenset(self.chained & present.keys() | declared), self.holds)

    def documents(self) -> Iterator[Document]:
        """In a fixed order, with a PolicySettings after each policy that has something stored beside it."""
        policies = [i for i, revision in self.revisions.items() if revision.entry.role == Role.POLICY]
        for identity, revision in sorted(self.revisions.items(), key=lambda pair: _order(pair[0])):
            if self.holds and revision.entry.role == Role.CHAIN:
                yield lowered_chain(revision.document(), self.holds, policies)
                continue
            yield revision.document()
            settings = revision.settings | ({"chained": True} if identity in self.chained else {})
            if revision.entry.role == Role.POLICY and (ceiling := self.holds.ceiling_of(identity.full)):
                settings = capped(settings, ceiling)
            if settings:
                yield Document(settings_body(identity, settings))

    def export(self) -> str:
        """A chain that names a policy says by itself that it is chained, so that is left out."""
        names = Names(i for i, revision in self.revisions.items() if revision.entry.role == Role.POLICY)
        chains = (revision for revision in self.revisions.values() if revision.entry.role == Role.CHAIN)
        named = {policy for chain in chains for policy in resolve_steps(chain.document(), names, []).values()}
        return "---\n".join(
            document.text for document in replace(self, chained=self.chained - named).documents()
        )


def settings_body(identity: Identity, settings: JsonObject) -> JsonObject:
    # Policies of different kinds or namespaces may share a name; their settings may not.
    name = f"{identity.name[:200]}-{hashlib.sha256(identity.full.encode()).hexdigest()[:8]}"
    spec = {"policy": identity.full, **{key: _sorted(settings[key]) for key in sorted(settings)}}
    return {"apiVersion": API_VERSION, "kind": "PolicySettings", "metadata": {"name": name}, "spec": spec}


def _sorted(value: object) -> object:
    return dict(sorted(value.items())) if isinstance(value, dict) else value


def _order(identity: Identity) -> tuple[bool, str, Identity]:
    return identity.kind == "Chain", identity.name, identity
