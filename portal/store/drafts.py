"""The one path by which drafts change, for the admin and for `import` alike."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

import orjson

from admission.chain import Chain as CompiledChain
from admission.chain import PolicySettings, SettingsSpec, StepSpec, Strictness
from admission.documents.document import Document
from admission.documents.yaml import dump_value
from admission.errors import Invalid, PolicyError
from admission.identity import Identity, Names
from admission.linking import given_twice, resolve_steps
from admission.registry import Compiled, Role, compile_document
from admission.rule import Mode
from admission.values import JsonObject, dig_list, with_value
from portal.store.contents import Contents
from portal.store.installation import writing
from portal.store.models import Entry, Revision, Step
from portal.store.releases import live_number, release_contents


@dataclass
class Saved:
    created: list[Entry] = field(default_factory=list)
    changed: list[Entry] = field(default_factory=list)
    unchanged: list[Entry] = field(default_factory=list)
    warnings: list[PolicyError] = field(default_factory=list)

    @property
    def entries(self) -> list[Entry]:
        return [*self.created, *self.changed, *self.unchanged]


def draft_contents() -> Contents:
    """What would be live if every draft were published."""
    return release_contents(live_number()).with_revisions(_drafts().values())


def save_documents(documents: Iterable[Document], *, author: str, mode: Mode | None = None) -> Saved:
    """All or nothing: raises Invalid with every mistake. A document that is stored already changes nothing.

    A policy keeps its stored settings unless a PolicySettings or `mode` gives others.
    """
    compiled = _compile_all(_under_mode(document, mode) for document in documents)
    saved = Saved(warnings=[warning for one in compiled for warning in one.warnings])
    with writing():
        drafts = _drafts()
        incoming = {one.identity: one for one in compiled if one.role is not Role.SETTINGS}
        settings = _settings_by_policy(compiled, _policy_names(drafts, incoming.values()))
        _check_chains(drafts, incoming)
        live_chained = release_contents(live_number()).chained if settings else frozenset()
        for identity in dict.fromkeys((*incoming, *settings)):
            draft = drafts.get(identity)
            one = incoming.get(identity) or compile_document(drafts[identity].document())
            stored = draft.settings if draft else {}
            if identity in settings:
                # An export says `chained` for what a release knows already; that is no change.
                known = identity in live_chained and not stored.get("chained")
                stored = _dump(settings[identity].model_copy(update={"chained": False} if known else {}))
            if mode and one.role is Role.POLICY:
                stored = _dump(
                    SettingsSpec.model_validate(stored | {"policy": "", "mode": None}).forced(mode)
                )
            _store(one, stored, draft, author, saved)
    return saved


def remove_entries(entries: Sequence[Entry], *, author: str) -> None:
    """The removal is a revision like any other, and takes effect when it is published."""
    with writing():
        for entry in entries:
            _add_revision(entry, author=author)
            Step.objects.filter(chain_id=entry.pk).delete()
        _check_chains(_drafts(), {})


def _drafts() -> dict[Identity, Revision]:
    revisions = Revision.objects.filter(pk__in=Entry.objects.values("draft")).select_related("entry")
    return {revision.entry.identity: revision for revision in revisions}


def _compile_all(documents: Iterable[Document]) -> list[Compiled]:
    compiled: dict[Identity, Compiled] = {}
    errors: list[PolicyError] = []
    for document in documents:
        try:
            one = compile_document(document)
        except Invalid as invalid:
            errors += invalid.errors
            continue
        if compiled.setdefault(one.identity, one) is not one:
            errors.append(given_twice(compiled[one.identity].document, document))
    if errors:
        raise Invalid(errors)
    return list(compiled.values())


def _under_mode(document: Document, mode: Mode | None) -> Document:
    """A chain is our own document, so the mode is written into its steps."""
    if mode is None or document.kind != "Chain":
        return document
    try:
        chain = compile_document(document).value
    except Invalid:
        return document  # reported, with its lines, along with the other documents' mistakes
    assert isinstance(chain, CompiledChain)
    steps = [_dump(step.forced(mode), "policy") for step in chain.spec.steps]
    if steps == dig_list(document.body, "spec", "steps"):
        return document
    return replace(document, body=with_value(document.body, ("spec", "steps"), steps), edited=True)


def _dump(spec: Strictness, *also: str) -> JsonObject:
    """The fields that are set, with what a step is before how strict it is."""
    fields = spec.model_dump(mode="json", by_alias=True, exclude_defaults=True)
    order = ("plugin", *also, "name", "mode", "namespaceModes", "failurePolicy", "config", "chained")
    return {key: fields[key] for key in order if key in fields}


def _policy_names(drafts: dict[Identity, Revision], incoming: Iterable[Compiled]) -> Names:
    stored = {i for i, draft in drafts.items() if draft.entry.role == Role.POLICY and not draft.removed}
    return Names(stored | {one.identity for one in incoming if one.role is Role.POLICY})


def _settings_by_policy(compiled: list[Compiled], names: Names) -> dict[Identity, SettingsSpec]:
    found: dict[Identity, SettingsSpec] = {}
    for one in compiled:
        if isinstance(one.value, PolicySettings):
            try:
                identity = names.resolve(one.value.spec.policy)
                if found.setdefault(identity, one.value.spec) is not one.value.spec:
                    raise PolicyError(f"{identity} has settings already", fix="keep one of the two")
            except PolicyError as error:
                raise Invalid([one.document.locate(error.below("spec", "policy"))]) from None
    return found


def _check_chains(drafts: dict[Identity, Revision], incoming: dict[Identity, Compiled]) -> None:
    """A new or removed policy can break a stored chain, so all chains are checked."""
    names = _policy_names(drafts, incoming.values())
    chains = {i: d.document() for i, d in drafts.items() if d.entry.role == Role.CHAIN and not d.removed}
    chains |= {identity: one.document for identity, one in incoming.items() if one.role is Role.CHAIN}
    errors: list[PolicyError] = []
    for document in chains.values():
        resolve_steps(document, names, errors)
    if errors:
        raise Invalid(errors)


def _store(one: Compiled, settings: JsonObject, draft: Revision | None, author: str, saved: Saved) -> None:
    text, body = one.document.text, orjson.dumps(one.document.body).decode()
    if draft and (draft.text, draft.body, draft.settings) == (text, body, settings):
        draft.entry.draft = draft
        saved.unchanged.append(draft.entry)
        return
    entry = draft.entry if draft else Entry.objects.create(role=one.role, **one.identity._asdict())
    _add_revision(entry, author=author, text=text, body=body, settings=settings)
    if isinstance(one.value, CompiledChain):
        Step.objects.filter(chain_id=entry.pk).delete()
        Step.objects.bulk_create(_step_row(entry, *pair) for pair in enumerate(one.value.spec.steps, 1))
    (saved.changed if draft and not draft.removed else saved.created).append(entry)


def _add_revision(entry: Entry, **fields: object) -> None:
    last = Revision.objects.filter(entry=entry).values_list("number", flat=True).first() or 0
    entry.draft = Revision.objects.create(entry=entry, number=last + 1, **fields)
    entry.save(update_fields=("draft",))


def _step_row(entry: Entry, position: int, step: StepSpec) -> Step:
    modes = {name: mode.value for name, mode in step.namespace_modes.items()}
    return Step(
        chain_id=entry.pk,
        position=position,
        plugin=step.plugin or "",
        policy=step.policy or "",
        name=step.name or "",
        config=dump_value(step.config) if step.config else "",
        mode=step.mode or "",
        namespace_modes=dump_value(modes) if modes else "",
        failure_policy=step.failure_policy or "",
    )
