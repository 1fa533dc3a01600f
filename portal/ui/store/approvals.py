"""Requests for approval. An open one is reviewed on the publish page, where its author saw it."""

from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from portal.people.access import access_of
from portal.store.approvals import changes_of
from portal.store.diffs import revision_diff
from portal.store.models import Approval
from portal.store.proposals import unpublished
from portal.ui.page import find, page
from portal.ui.read_only_admin import ReadOnlyAdmin
from portal.ui.store.entries import badge
from portal.ui.store.publish import publish_url


class ApprovalAdmin(ReadOnlyAdmin):
    list_display = ("__str__", "status", "drafts", "note", "requested_by", "decided_by", "reason")
    list_filter = ("state",)
    when_empty = "Nobody has asked for approval. An author does so under Publish."

    def get_queryset(self, request: HttpRequest) -> QuerySet[Approval]:
        return super().get_queryset(request).prefetch_related("revisions__entry")

    def change_view(self, request: HttpRequest, object_id: str, *args: Any, **kwargs: Any) -> HttpResponse:
        approval, access = find(self, request, object_id), access_of(request.user)
        changes = changes_of(approval)
        if approval.state in Approval.OPEN and access.can_author:
            return redirect(publish_url([change.after.pk for change in changes]))
        entries = {change.entry for change in changes}
        drafts = [change.after.pk for change in unpublished() if change.entry in entries]
        return page(
            request,
            "store/approval.html",
            str(approval),
            opts=self.opts,
            original=approval,
            status=self.status(approval),
            rows=[(change.entry, revision_diff(change.before, change.after)) for change in changes],
            review_url=drafts and access.can_author and publish_url(drafts),
        )

    @admin.display(description="State", ordering="state")
    def status(self, approval: Approval) -> str:
        if approval.state == Approval.State.REJECTED and approval.decided_by == approval.requested_by:
            return badge("withdrawn", "void")
        return badge(approval.state, approval.state)

    def drafts(self, approval: Approval) -> str:
        return ", ".join(str(revision.entry) for revision in approval.revisions.all())

    def reason(self, approval: Approval) -> str:
        return approval.comment
