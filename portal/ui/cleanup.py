"""The schedules of the policies that delete, and the record of what they delete."""

from typing import Any

from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.urls import URLPattern, path, reverse
from django.utils.html import format_html

from portal.cleanup import previews
from portal.cleanup.applied import consent
from portal.cleanup.models import PREVIEW_JOB, Cleanup, Deletion
from portal.clusters.models import is_fleet
from portal.jobs.models import Job
from portal.people.access import access_of
from portal.people.models import Role
from portal.ui.page import require
from portal.ui.read_only_admin import ReadOnlyAdmin
from portal.ui.templatetags.wording import without_flags


@admin.register(Cleanup)
class CleanupAdmin(ReadOnlyAdmin):
    list_display = fields = ("policy", "schedule", "due_at", "ran_at", "last_result", "trouble")
    search_fields = ("policy",)
    actions = ("allow",)
    when_empty = "No policy deletes anything. Each CleanupPolicy and DeletingPolicy is listed here."

    def get_urls(self) -> list[URLPattern]:
        view = self.admin_site.admin_view(preview_view)
        return [path("preview/<int:pk>/", view, name="cleanup_preview"), *super().get_urls()]

    @admin.display(description="last result")
    def last_result(self, row: Cleanup) -> str:
        if row.ran_at is None:
            return "Not run yet"
        query = {"policy": row.policy} | ({"cluster": row.cluster.name} if is_fleet() else {})
        link = reverse("admin:cleanup_deletion_changelist", query=query)
        text = f"{row.deleted} deleted, {row.would_delete} would be, {row.failed} failed"
        return format_html('<a class="gh-link" href="{}">{}</a>', link, text)

    @admin.display(description="trouble")
    def trouble(self, row: Cleanup) -> str:
        waits = "It is older than the upgrade, and only lists until an administrator lets it delete."
        return " ".join(filter(None, (waits * row.waits, without_flags(row.error))))

    def has_allow_permission(self, request: HttpRequest) -> bool:
        return access_of(request.user).can_administer

    @admin.action(description="Let it delete", permissions=["allow"])
    def allow(self, request: HttpRequest, rows: QuerySet[Cleanup]) -> None:
        messages.info(request, f"May delete from the next run on: {consent(access_of(request.user), rows)}.")


@admin.register(Deletion)
class DeletionAdmin(ReadOnlyAdmin):
    list_filter = ("state", "policy", "kind", "namespace")
    search_fields = ("name", "uid")
    when_empty = "What a policy has deleted is listed here, and what its last run would have deleted."

    def get_list_display(self, request: HttpRequest) -> tuple[str, ...]:
        detail = "own_detail" if access_of(request.user).limited_to_namespaces else "detail"
        return self.with_cluster(("at", "state", "kind", "namespace", "name", "policy", detail))

    def get_fields(self, request: HttpRequest, obj: Any = None) -> tuple[str, ...]:
        return (*self.get_list_display(request), "release", "api_version", "uid", "resource_version")

    def lookup_allowed(self, lookup: str, value: str, request: HttpRequest | None = None) -> bool:
        """Django would filter by any column, so a detail that is not shown could be guessed."""
        return lookup.partition("__")[0] in self.list_filter

    @admin.display(description="detail")
    def own_detail(self, row: Deletion) -> str:
        return row.own_detail


def preview_view(request: HttpRequest, pk: int) -> HttpResponse:
    """The part of the publish page that reloads while a preview is made."""
    access = require(request, Role.AUTHOR)
    job = get_object_or_404(Job, pk=pk, name=PREVIEW_JOB)
    if not previews.may_see(access, job):
        raise Http404
    return render(request, "cleanup/preview.html", {"job": job})
