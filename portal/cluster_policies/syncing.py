"""One pass from the cluster's documents to drafts and a release, with each object's outcome."""

from collections.abc import Iterator, Mapping, Set

from admission.base.errors import Invalid, PolicyError
from admission.documents.document import Document
from admission.documents.identity import Identity, Names
from admission.documents.kinds import Role
from admission.engine.chain import PolicySettings
from admission.engine.reply import one_line
from admission.registration.policy_kinds import POLICY_KINDS, PolicyKind
from admission.releases.document_kinds import compile_document, identify
from portal.cluster_policies.changes import CLUSTER, Batch, Change, applied_entries
from portal.cluster_policies.models import Applied, Progress, Unready
from portal.cluster_policies.reading import Snapshot
from portal.clusters.context import ClusterContext
from portal.store import approvals, publishing
from portal.store.contents import settings_body
from portal.store.models import Entry
from portal.store.releases import live_contents, live_number, pinned_by, published_contents

FEWEST_IN_A_WIPE = 3
"""Deleting the only one or two policies is most of them too, and no accident."""

SETTINGS_KIND = POLICY_KINDS["gatehouse.dev", "PolicySettings"]

_COVERED = "a shared document of the same name is in force in its place"
_UNSELECTED = "it does not select this cluster"

State = Applied.State


class Sync:
    """Use it inside `writing`. A `place` is an identity in the cluster, which may not be the store's."""

    def __init__(self, context: ClusterContext, snapshot: Snapshot, progress: Progress) -> None:
        self.context, self.snapshot, self.progress = context, snapshot, progress
        self.cluster = cluster = context.cluster
        self.live = published_contents(cluster).revisions
        self.before = {row.identity: row for row in Applied.objects.filter(cluster=cluster)}
        self.stored = {
            entry.identity: entry
            for entry in applied_entries(cluster).select_related("draft")
            if entry.identity in self.live or (entry.draft and not entry.draft.removed)
        }
        self.unready = list(Unready.objects.filter(cluster=cluster))
        self.rows: dict[Identity, Applied] = {}
        self.wanted: dict[Identity, Document] = {}
        self.settings: dict[Identity, Document] = {}
        self.places: dict[Identity, Identity] = {}
        """By place, the entry whose fate the object shares."""
        self.dormant: dict[Identity, str] = {}
        """Why a published one is not in force."""
        self.doubtful_settings = SETTINGS_KIND in snapshot.unknown

    def run(self, definitions: Mapping[str, str]) -> None:
        """`definitions` are the uids of the CRDs, by name. Raises Invalid if nothing can be published."""
        self._sort_objects()
        removals = list(self._removals(definitions))
        unsure = set(self._hold_settings(definitions, {change.identity for change in removals}))
        unsure.update(self.stored if self.doubtful_settings else ())
        self.progress.definitions |= definitions
        changes = sorted((*self._updates(unsure), *removals), key=lambda change: change.order)
        batch = Batch(self.context)
        batch.add(changes)
        waiting = self._publish(batch)
        changed = {change.identity for change in changes}
        live = live_contents(self.cluster)
        self.dormant = {
            one.entry.identity: _COVERED if one.entry.identity in live.revisions else _UNSELECTED
            for one in live.dormant
            if one.entry.cluster_id
        }
        for place, identity in self.places.items():
            self._note_outcome(place, identity, batch, waiting if identity in changed else "")
        for change in removals:
            if why := batch.refused.get(change.identity):
                self._note(change.identity, State.RELEASED, f"it cannot be removed: {why}")
                self._note_orphans(change.identity)
            elif waiting or change.identity in batch.rejected:
                self._note(change.identity, State.RELEASED, waiting or "an approver rejected its removal")
        kept = {*batch.refused, *unsure}
        earlier = {identity.full for identity in kept}.intersection(self.progress.with_settings)
        self.progress.with_settings = sorted(earlier | {identity.full for identity in self.settings})
        Applied.objects.filter(cluster=self.cluster).delete()
        Applied.objects.bulk_create(self.rows.values())

    def _sort_objects(self) -> None:
        for place, document in self.snapshot.documents.items():
            role = POLICY_KINDS[place.group, place.kind].role
            if role is Role.SETTINGS:
                continue
            if why := self._why_ignored(place):
                self._note(place, State.IGNORED, why)
                continue
            try:
                identity = identify(document)
            except PolicyError as error:
                self._note(place, State.INVALID, str(error))
                continue
            if self.wanted.setdefault(identity, document) is document:
                self.places[place] = identity
            else:
                self._note(place, State.INVALID, f"another namespace has an {identity} too; rename one")
        names = Names(i for i in self.wanted if POLICY_KINDS[i.group, i.kind].role is Role.POLICY)
        for place, document in self.snapshot.documents.items():
            if POLICY_KINDS[place.group, place.kind].role is Role.SETTINGS:
                self._take_settings(place, document, names)

    def _why_ignored(self, place: Identity) -> str | None:
        """What reaches beyond its namespace counts only where administrators alone can write it."""
        kind = POLICY_KINDS[place.group, place.kind]
        why = self.context.options.why_no_exceptions(place.namespace) if place.namespace else None
        if why and kind.crd.homes and place.namespace not in kind.crd.homes:
            return f"a {place.kind} counts only in {kind.crd.homes[0]}, or in an --exception-namespace"
        return why if kind.role is Role.EXCEPTION else None

    def _note_orphans(self, definer: Identity) -> None:
        """The definer has left the cluster, so its refused removal shows only in its dependants' status."""
        for place in self.places:
            if POLICY_KINDS[place.group, place.kind].crd.defined_by == definer:
                cause = f"{definer} was deleted, and stays in force for this"
                self._note(place, State.INVALID, f"{cause}; apply it again, or delete this too")

    def _take_settings(self, place: Identity, document: Document, names: Names) -> None:
        """Only for the cluster's own policies: it would publish whatever draft a portal's policy has."""
        try:
            settings = compile_document(document).value
            assert isinstance(settings, PolicySettings)
            if (policy := names.resolve(settings.spec.policy)) in self.settings:
                raise PolicyError(f"{policy} has settings already", fix="keep one of the two")
        except (Invalid, PolicyError) as error:
            self._note(place, State.INVALID, str(error))
            # A slip in an edit must not end the audit mode that the object has given so far.
            self.doubtful_settings |= isinstance(error, Invalid)
            return
        self.settings[policy] = Document(
            settings_body(policy, document.body["spec"] | {"policy": policy.full})
        )
        self.places[place] = policy

    def _updates(self, unsure: Set[Identity]) -> Iterator[Change]:
        """The `unsure` policies keep their settings, although the cluster shows none."""
        for identity, document in self.wanted.items():
            role, entry = POLICY_KINDS[identity.group, identity.kind].role, self.stored.get(identity)
            if identity in self.settings:
                yield Change(identity, role, (document, self.settings[identity]))
            elif identity.full in self.progress.with_settings and identity not in unsure:
                yield Change(identity, role, (document, Document(settings_body(identity, {}))))
            elif not (entry and self._is_live(entry, document)):
                yield Change(identity, role, (document,))

    def _is_live(self, entry: Entry, document: Document) -> bool:
        live = self.live.get(entry.identity)
        return live is not None and live.pk == entry.draft_id and live.document().body == document.body

    def _removals(self, definitions: Mapping[str, str]) -> Iterator[Change]:
        missing = {
            identity
            for identity, entry in self.stored.items()
            if identity not in self.wanted
            and POLICY_KINDS[identity.group, identity.kind] not in self.snapshot.unknown
            and not _is_from_config_map(entry)
        }
        states = {identity: self.before[identity].state for identity in missing if identity in self.before}
        held = {i: self.before[i].message for i, state in states.items() if state == State.HELD}
        fresh = missing - {i for i, state in states.items() if state in (State.HELD, State.RELEASED)}
        for identity in fresh:
            if why := self._loss(POLICY_KINDS[identity.group, identity.kind], definitions):
                held[identity] = why
        if self._is_wipe(fresh):
            held = dict.fromkeys(fresh, "most policies went at once") | held
        for identity in missing:
            if identity in held:
                self._note(identity, State.HELD, held[identity])
            else:
                yield Change(identity, self.stored[identity].role)

    def _hold_settings(self, definitions: Mapping[str, str], leaving: Set[Identity]) -> Iterator[Identity]:
        """The policies whose settings went with their CRD, or along with a policy that is held itself."""
        for policy in self.stored.keys() - self.settings.keys() - leaving:
            if policy.full not in self.progress.with_settings:
                continue
            # It has a slash, so no object in the cluster has this name.
            place = Identity(SETTINGS_KIND.group, SETTINGS_KIND.kind, "", policy.full[:253])
            if before := self.before.get(place):
                why = before.message if before.state == State.HELD else ""
            elif (row := self.rows.get(policy)) and row.state == State.HELD:
                why = row.message
            else:
                why = self._loss(SETTINGS_KIND, definitions)
            if why:
                self._note(place, State.HELD, why)
                yield policy

    def _loss(self, kind: PolicyKind, definitions: Mapping[str, str]) -> str:
        """Why a missing object of this kind was not deleted by itself. Empty if it may have been."""
        if kind in self.snapshot.unknown:
            return ""
        uid = definitions[kind.name]
        if not uid or self.progress.definitions.get(kind.name) not in (None, uid):
            return f"the CRD {kind.name} was deleted"
        if kind in self.snapshot.unserved:
            return f"the CRD {kind.name} is not served in a version that Gatehouse reads"
        return ""

    def _is_wipe(self, gone: Set[Identity]) -> bool:
        """Cluster-wide policies also count by themselves, or tenants' many policies would hide their loss."""
        held = {
            identity for identity, row in self.before.items() if row.state == State.HELD
        } - self.wanted.keys()
        policies = {i for i, entry in self.stored.items() if entry.role == Role.POLICY} - held
        groups = (policies, {identity for identity in policies if not identity.namespace})
        return any(len(group & gone) >= max(FEWEST_IN_A_WIPE, len(group) // 2 + 1) for group in groups)

    def _publish(self, batch: Batch) -> str:
        """Why the changes are not live, or nothing if they are."""
        proposal, note = batch.proposal or publishing.propose(self.context, []), "Applied in the cluster."
        try:
            release = publishing.publish(proposal, author=CLUSTER, note=note, may_wait=True)
        except publishing.NeedsApproval:
            approval = approvals.request_approval(proposal, by=CLUSTER, note=note)
            return f"request {approval.pk} waits for approval in the portal"
        if proposal.changes and release is None:
            return f"{pinned_by(self.cluster)} has pinned release {proposal.base}"
        return ""

    def _note_outcome(self, place: Identity, identity: Identity, batch: Batch, waiting: str) -> None:
        stays = "; the revision before it stays in force" if identity in self.live else ""
        if why := batch.refused.get(identity):
            self._note(place, State.INVALID, f"{why.removesuffix('.')}{stays}")
        elif identity in batch.rejected and not self._is_unchanged(identity):
            self._note(place, State.REJECTED, f"an approver rejected it; change it to ask again{stays}")
        elif waiting and not self._is_unchanged(identity):
            self._note(place, State.WAITING, f"{waiting}{stays}")
        elif why := self.dormant.get(identity):
            self._note(place, State.IGNORED, why)
        elif faults := [row.message for row in self.unready if row.document == identity.full]:
            self._note(place, State.UNREADY, f"it stays in audit until this is mended: {'; '.join(faults)}")
        else:
            old = self.before.get(place)
            same = old and old.state == State.PUBLISHED and self._is_unchanged(identity)
            self._note(place, State.PUBLISHED, "", old.release if old and same else live_number(self.cluster))

    def _is_unchanged(self, identity: Identity) -> bool:
        """Whether its draft is what was live before this pass."""
        if (live := self.live.get(identity)) is None:
            return False
        draft = Entry.objects.select_related("draft").get(pk=live.entry_id).draft
        return draft is not None and (draft.body, draft.settings) == (live.body, live.settings)

    def _note(self, place: Identity, state: Applied.State, message: str, release: int | None = None) -> None:
        self.rows[place] = Applied(
            cluster=self.cluster, **place._asdict(), state=state, message=one_line(message), release=release
        )


def _is_from_config_map(entry: Entry) -> bool:
    """It outlasts the ConfigMap, which goes when Kyverno is uninstalled. An applied one has a namespace."""
    draft = entry.draft
    return (
        entry.kind == "Exclusions"
        and draft is not None
        and not draft.removed
        and not draft.document().namespace
    )
