"""The one page between drafts and a release: diff, stored tests, impact and approval."""

from datetime import timedelta

from django import forms
from django.contrib import messages
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.utils import timezone

from admission.base.errors import Invalid, PolicyError
from portal.clusters.context import context_of
from portal.clusters.models import only_cluster
from portal.config import config
from portal.jobs.models import Job
from portal.people.access import Access
from portal.people.models import Role
from portal.playground.stored_tests import runs_for
from portal.replay.jobs import start_replay
from portal.replay.models import Replay
from portal.store import approvals, publishing
from portal.store.diffs import revision_diff
from portal.store.editing import discreetly, visible_changes
from portal.store.models import Approval
from portal.store.proposals import Proposal
from portal.store.releases import pinned_by
from portal.ui.page import PlainForm, errors_on, page, posted, require

_STALE = "A draft changed, or was published, after you opened this page"
USUAL_DAYS = 7
FRESH = timedelta(hours=1)
"""An older replay has missed too many requests to stand for the impact."""


class PublishForm(PlainForm):
    note = forms.CharField(required=False, max_length=500, help_text="Why, for whoever reads the history.")
    days = forms.TypedChoiceField(
        label="Requests of",
        choices=[(USUAL_DAYS, "the last 7 days"), (1, "the last day"), (30, "the last 30 days")],
        coerce=int,
        required=False,
    )
    existing = forms.BooleanField(required=False, label="Also the objects that are in the cluster now")


def publish_url(revision_ids: list[int]) -> str:
    return reverse("admin:store_release_publish", query={"revision": revision_ids})


def publish_view(request: HttpRequest) -> HttpResponse:
    access, context = require(request, Role.AUTHOR), context_of(only_cluster())
    changes = [c for c in visible_changes(access) if access.can_write(c.entry.role, c.entry.namespace)]
    given = request.POST if request.method == "POST" else request.GET
    named = set(given.getlist("revision"))
    everything = not given and request.method != "POST"
    chosen = [change.after for change in changes if everything or str(change.after.pk) in named]
    form = PublishForm(posted(request))
    errors = [PolicyError(_STALE, fix="look at it again")] if len(named) > len(chosen) else []
    proposal = None
    try:
        with discreetly(access):
            proposal = publishing.propose(context, chosen)
    except Invalid as invalid:
        errors += invalid.errors
    if proposal and not errors and form.is_valid():
        with errors_on(form):
            return _act(request, proposal, form, access)
    rows = [
        (change, change.after in chosen, revision_diff(change.before, change.after)) for change in changes
    ]
    findings = _findings(proposal, access) if proposal and chosen else {}
    return page(
        request,
        "store/publish.html",
        "Publish",
        form=form,
        rows=rows,
        errors=errors,
        reads_cluster=context.connection.has_cluster and not access.limited,
        **findings,
    )


def impact_view(request: HttpRequest, pk: int) -> HttpResponse:
    """The part of the page that reloads while a replay runs."""
    replay = get_object_or_404(_replays(require(request, Role.AUTHOR)), pk=pk)
    return render(request, "store/impact.html", {"replay": replay})


def _act(request: HttpRequest, proposal: Proposal, form: PublishForm, access: Access) -> HttpResponse:
    revisions, note = [change.after for change in proposal.changes], form.cleaned_data["note"]
    if not revisions:
        raise PolicyError("Choose at least one draft.")
    if request.POST.get("base", str(proposal.base)) != str(proposal.base):
        raise PolicyError(f"Release {proposal.base} came out after you opened this page", fix="look again")
    match request.POST.get("action", "publish"):
        case "replay":
            days = form.cleaned_data["days"] or USUAL_DAYS
            _replay(proposal, access, days, existing=form.cleaned_data["existing"])
        case "request":
            approvals.request_approval(proposal, by=access, note=note)
            messages.success(request, "Approval is requested. An approver finds it under Approvals.")
        case "approve" | "reject" as action:
            if (approval := approvals.approval_for(proposal)) is None:
                raise PolicyError("No request is open for exactly these drafts", fix="ask for approval again")
            decide = approvals.approve if action == "approve" else approvals.reject
            decide(approval, by=access, comment=note)
        case "publish":
            approval = approvals.approval_for(proposal)
            note = note or (approval.note if approval else "")
            publishing.publish(proposal, author=access, note=note)
            messages.success(request, f"Published release {proposal.base + 1}.")
            for warning in proposal.warnings:
                messages.warning(request, warning)
            return redirect("admin:store_release_changelist")
    return redirect(publish_url([revision.pk for revision in revisions]))


def _findings(proposal: Proposal, access: Access) -> dict[str, object]:
    runs = runs_for(proposal, config.masks)
    approval = approvals.approval_for(proposal)
    approved = approval is not None and approval.state == Approval.State.APPROVED
    pinner = pinned_by(proposal.cluster)
    return {
        "proposal": proposal,
        "runs": runs,
        "replay": _impact(proposal, access),
        "approval": approval,
        "why_not_approver": approval and approvals.why_not_approver(approval, access),
        "needs_approval": "" if approved else approvals.why_approval_is_needed(proposal, access),
        "pinned_by": pinner,
        "blocked": bool(pinner or proposal.blockers or not all(run.passed for run in runs)),
    }


def _replays(access: Access) -> QuerySet[Replay]:
    """Those that cover what this person may see, no more and no less."""
    if access.namespaces is None:
        return Replay.objects.filter(namespaces__isnull=True)
    return Replay.objects.filter(namespaces=sorted(access.namespaces), requested_by=access.name)


def _replay(proposal: Proposal, access: Access, days: int, *, existing: bool = False) -> Replay:
    if existing:
        access.require_cluster_reader("replay only the log")
    revisions, since = [change.after for change in proposal.changes], timezone.now() - timedelta(days=days)
    return start_replay(
        only_cluster(),
        revisions,
        by=access.name,
        since=since,
        namespaces=access.namespaces,
        existing=existing,
    )


def _impact(proposal: Proposal, access: Access) -> Replay | None:
    """Starts a replay unless one is fresh. One at a time, or ticking drafts would queue one for each tick."""
    last, fresh = _last_replay(proposal, access), timezone.now() - FRESH
    if last and last.created_at > fresh:
        return last
    unfinished = Replay.objects.filter(requested_by=access.name, result_json="", created_at__gt=fresh)
    if any(replay.state == Job.State.RUNNING for replay in unfinished):
        return last
    return _replay(proposal, access, USUAL_DAYS)


def _last_replay(proposal: Proposal, access: Access) -> Replay | None:
    wanted = {change.after for change in proposal.changes}
    candidates = _replays(access).filter(base=proposal.base, revisions=proposal.changes[0].after)
    return next((replay for replay in candidates if set(replay.revisions.all()) == wanted), None)
