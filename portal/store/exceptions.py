"""Exceptions that one person asks for, from a denial, and another grants."""

from collections.abc import Collection
from dataclasses import replace
from datetime import date, timedelta
from typing import NamedTuple
from uuid import UUID

from django.db.models import QuerySet
from django.utils import timezone

from admission.base.errors import Invalid, PolicyError
from admission.documents.document import Document
from admission.documents.kinds import API_VERSION
from admission.kube.ownership import workload_of
from admission.kube.review import Phase, Review
from admission.releases.document_kinds import compile_document
from admission.replay.subresources import as_judged
from admission.rule import Exemption, Mode, Status
from admission.spool.record import Record
from admission.values import JsonObject
from portal.base.validation import field_errors
from portal.clusters.context import ClusterContext
from portal.clusters.models import Cluster, active_clusters, is_fleet
from portal.log.models import Decision, HourlyFindings
from portal.log.records import load_records
from portal.people.access import Access, NotPermitted
from portal.people.changes import record
from portal.people.clusters import choose_clusters
from portal.people.models import Role
from portal.people.notifications import notify, with_reason
from portal.store.drafts import remove_entries, save_documents
from portal.store.exception_states import has_ended
from portal.store.going_live import make_release
from portal.store.installation import writing
from portal.store.models import Entry, ExceptionRequest, Release, ReleaseItem, Revision
from portal.store.proposals import propose
from portal.store.publishing import release_now, require_unpinned
from portal.store.releases import compile_contents, is_alone, live_number, live_release
from portal.store.rollouts import share_urgently
from portal.store.selection import with_changes

SOON = timedelta(days=14)
State = ExceptionRequest.State

_WORKLOAD_FIELDS = ("apiGroup", "kind", "name", "generateName")


class LiveException(NamedTuple):
    entry: Entry
    terms: Exemption
    """Has `reason`, `owner` and `ends`."""


def visible_requests(access: Access) -> QuerySet[ExceptionRequest]:
    return access.narrow(ExceptionRequest.objects.all())


def prefilled(decision_id: UUID, access: Access) -> ExceptionRequest:
    """An unsaved request for that object's workload, and for the rules that denied it."""
    found = list(load_records(access.narrow(Decision.objects.filter(pk=decision_id, allowed=False))))
    if not found:
        raise Invalid([PolicyError(f"there is no denial {decision_id.hex}", fix="give the id from kubectl")])
    decision, details = found[0]
    rules: dict[str, list[str]] = {}
    enforced = [result for result in details["results"] if result["mode"] == Mode.ENFORCE]
    # The record does not say whether an error denied, so errors count only where nothing failed.
    failed, erred = ([r for r in enforced if r["status"] == status] for status in (Status.FAIL, Status.ERROR))
    for result in failed or erred:
        rules.setdefault(result["policy"] or result["step"], []).append(result["rule"] or "*")
    if not rules:
        raise Invalid([PolicyError("no step made this denial, so no exception can lift it")])
    workload = workload_of(_judged(decision, details))
    if workload.kind != "Pod":
        rules = {
            step: _for_pods_and_controllers(decision.cluster, step, names) for step, names in rules.items()
        }
    return ExceptionRequest(
        decision=decision.id,
        cluster=decision.cluster if is_fleet() else None,
        kind=workload.kind,
        namespace=decision.namespace,
        name=workload.name or f"{workload.generate_name}*",
        workload={field: text for field, text in zip(_WORKLOAD_FIELDS, workload, strict=True) if text},
        lifts=[{"step": step, "rules": list(dict.fromkeys(names))} for step, names in rules.items()],
        owner=access.name,
    )


def _judged(decision: Decision, details: Record) -> Review:
    """A denied `kubectl scale` is about the Deployment, and not about the Scale that it sent."""
    review = Review(details["request"] or {}, Phase(decision.phase))
    steps = {
        result["step"] for result in details["results"] if result["status"] in (Status.FAIL, Status.ERROR)
    }
    return as_judged(review, details["facts"], live_release(decision.cluster), steps)


def request_exception(
    decision_id: UUID,
    *,
    reason: str,
    owner: str,
    ends: date,
    by: Access,
    name: str = "",
    steps: Collection[str] = (),
) -> ExceptionRequest:
    """`name` is a pattern for objects of the denied kind, in place of the workload.

    `steps` keeps only some of the denying steps. Asking twice for the same gives the same request.
    """
    by.require(Role.AUTHOR, "ask for an exception")
    request = prefilled(decision_id, by)
    request.reason, request.owner, request.ends = reason.strip(), owner.strip(), ends
    request.requested_by = by.name
    if name.strip():
        [denial] = load_records(Decision.objects.filter(pk=decision_id))
        request.kind, request.name, request.workload = _judged(*denial).route.kind, name.strip(), {}
    if strangers := set(steps) - {lifted["step"] for lifted in request.lifts}:
        raise Invalid([PolicyError(f"{min(strangers)!r} did not deny it", path=("steps",))])
    request.lifts = [lifted for lifted in request.lifts if not steps or lifted["step"] in steps]
    _check(request)
    with writing():
        for waiting in ExceptionRequest.objects.filter(state=State.REQUESTED, requested_by=by.name):
            if (
                waiting.cluster == request.cluster
                and document_of(waiting).body["spec"] == document_of(request).body["spec"]
            ):
                return waiting
        request.save()
        record(by, "requested", "exception", request.pk, after=document_of(request).text)
    return request


def document_of(request: ExceptionRequest) -> Document:
    """What granting it publishes."""
    namespaces = {"namespaces": [request.namespace]} if request.namespace else {}
    named = {"kinds": [request.kind], "names": [request.name]}
    spec: JsonObject = {
        "reason": request.reason,
        "owner": request.owner,
        "ends": request.ends.isoformat(),
        "lifts": request.lifts,
        "objects": {**namespaces, **({"workload": request.workload} if request.workload else named)},
    }
    metadata = {"name": f"request-{request.pk or 0}-{request.decision.hex[-6:]}"}
    return Document({"apiVersion": API_VERSION, "kind": "Exception", "metadata": metadata, "spec": spec})


def why_not_grantor(request: ExceptionRequest, access: Access) -> str:
    """Empty if this person may grant it."""
    if not access.can_grant_exceptions_in(request.cluster):
        return "that takes an approver for the whole cluster"
    return "you asked for it" if access.name == request.requested_by else ""


def grant(context: ClusterContext, request: ExceptionRequest, *, by: Access, comment: str = "") -> Release:
    """Makes the Exception and publishes it alone. Granting is the second person's approval."""
    if reason := why_not_grantor(request, by):
        raise NotPermitted(f"{by.name} may not grant this: {reason}", "ask another approver")
    with writing():
        if request.cluster or is_alone():
            require_unpinned(request.cluster or context.cluster)
        _check(request)
        _decide(request, State.GRANTED, by, comment)
        # The text is the requester's, who need not be one who may write exceptions.
        writer = Access(request.requested_by, Role.AUTHOR)
        (request.entry,) = save_documents(
            [document_of(request)], author=writer, owner=request.cluster
        ).entries
        request.save(update_fields=("entry",))
        proposal = propose(context, filter(None, [request.entry.draft]))
        note = f"Granted exception request {request.pk} of {request.requested_by}."
        return release_now(proposal, by, Release.Route.APPROVED, note=note, approver=by.name)


def refuse(request: ExceptionRequest, *, by: Access, comment: str = "") -> None:
    """For an approver, or for the requester, who withdraws it."""
    if not (by.can_grant_exceptions_in(request.cluster) or (by.can_view and by.name == request.requested_by)):
        raise NotPermitted(f"{by.name} may not reject this", "ask an approver")
    with writing():
        _decide(request, State.REJECTED, by, comment)


def why_not_revoker(entry: Entry, access: Access) -> str:
    """Empty if this person may revoke it."""
    may_reach = access.can_author and (access.clusters is None or entry.cluster or is_alone())
    is_own = may_reach and visible_requests(access).filter(entry=entry, requested_by=access.name)
    if not (access.can_grant_exceptions_in(entry.cluster) or is_own):
        return "that takes an approver for the whole cluster, or whoever asked for it"
    return f"the source {entry.source!r} manages it, so remove it there" if entry.source else ""


def revoke(cluster: Cluster, entry: Entry, *, by: Access, reason: str) -> Release:
    """Publishes its removal alone, and with no approval: the rules only hold again as they were approved."""
    with writing():
        entry = Entry.objects.get(pk=entry.pk)
        if why_not := why_not_revoker(entry, by):
            raise NotPermitted(f"{by.name} may not revoke this: {why_not}")
        cluster, is_shared = entry.cluster or cluster, not (entry.cluster or is_alone())
        if not is_shared:
            require_unpinned(cluster)
        live = Revision.objects.filter(
            entry=entry, items__release__in=active_clusters().values("live_number")
        )
        if not live.exists():
            raise Invalid([PolicyError(f"{entry} is not in the live release")])
        if entry.draft and not entry.draft.removed:
            remove_entries([entry], author=replace(by, namespaces=None, clusters=None))
        removal = list(filter(None, [entry.draft]))
        if is_shared:
            return share_urgently(removal, by, Release.Route.DIRECT, note=reason)
        compile_contents(contents := with_changes(cluster, removal))
        return make_release(cluster, contents, by, Release.Route.DIRECT, note=reason)


def live_exceptions(cluster: Cluster, access: Access) -> list[LiveException]:
    return [one for one in released_exceptions(cluster, access) if not has_ended(one.terms)]


def ended_exceptions(cluster: Cluster, access: Access) -> list[LiveException]:
    """They lift nothing, though the live release still has them."""
    return [one for one in released_exceptions(cluster, access) if has_ended(one.terms)]


def where_it_is_live(pk: int, access: Access, chosen: Cluster) -> Cluster:
    """A link need not know which clusters have the exception."""
    clusters = [chosen, *choose_clusters(access)]
    items = ReleaseItem.objects.filter(
        revision__entry=pk, dormant=False, release__in=[one.live_number for one in clusters]
    )
    numbers = set(items.values_list("release", flat=True))
    return next((one for one in clusters if one.live_number in numbers), chosen)


def released_exceptions(cluster: Cluster, access: Access) -> list[LiveException]:
    """Those of the live release. Users limited to namespaces get their own, and those granted for them."""
    live = ReleaseItem.objects.filter(release=live_number(cluster), dormant=False).values("revision__entry")
    entries = Entry.objects.filter(role="exception", pk__in=live)
    granted = entries.filter(pk__in=visible_requests(access).values("entry"))
    visible = {entry.identity: entry for entry in access.narrow_entries(entries) | granted}
    exemptions = live_release(cluster).exemptions
    return [
        LiveException(visible[terms.identity], terms) for terms in exemptions if terms.identity in visible
    ]


def about_to_end(cluster: Cluster, access: Access, within: timedelta = SOON) -> list[LiveException]:
    """The soonest first."""
    now = timezone.now()
    ending = [
        one
        for one in live_exceptions(cluster, access)
        if one.terms.ends and now < one.terms.ends <= now + within
    ]
    return sorted(ending, key=lambda one: one.terms.ends or now)


def never_used(cluster: Cluster, access: Access) -> list[LiveException]:
    """Those that have lifted nothing for as long as the log keeps its hourly counts."""
    lifted = access.narrow(HourlyFindings.objects.filter(cluster=cluster, what="lifted"))
    used = {
        name for names in lifted.values_list("lifted_by", flat=True).distinct() for name in names.split(", ")
    }
    return [one for one in live_exceptions(cluster, access) if one.entry.identity.short not in used]


def _for_pods_and_controllers(cluster: Cluster, policy: str, denying: list[str]) -> list[str]:
    """A rule for Pods has other names where it extends to their controllers."""
    steps = (step for step in live_release(cluster).steps if step.policy and step.policy.full == policy)
    origins = {rule.name: rule.written_as or rule.name for step in steps for rule in step.program.rules}
    written = {origins.get(name) for name in denying}
    return [*denying, *(name for name, origin in origins.items() if name and origin in written)]


def _check(request: ExceptionRequest) -> None:
    with field_errors():
        request.clean_fields(exclude=("cluster", "decided_at", "entry"))
    if request.ends < timezone.now().date():
        raise Invalid([PolicyError(f"{request.ends} has passed", fix="ask for a later end", path=("ends",))])
    compile_document(document_of(request))


def _decide(request: ExceptionRequest, state: State, by: Access, comment: str) -> None:
    request.refresh_from_db()
    if request.state != State.REQUESTED:
        raise Invalid([PolicyError(f"{request.decided_by} has {request.state} it already")])
    request.state, request.comment = state, comment[:500]
    request.decided_by, request.decided_at = by.name, timezone.now()
    request.save()
    after = {"state": state.value, "comment": request.comment}
    record(by, state.value, "exception", request.pk, {"state": State.REQUESTED.value}, after)
    verb = "withdrew" if by.name == request.requested_by else state.value
    text = with_reason(f"{by.name} {verb} request {request.pk} for an exception", request.comment)
    notify({request.requested_by} - {by.name}, request._meta.label_lower, request.pk, text)
