"""Releases and approvals: their lists, what a release changed, and rolling back."""

from typing import Any

from django import forms
from django.contrib import admin, messages
from django.core.exceptions import PermissionDenied
from django.db.models import QuerySet
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import URLPattern, path, reverse
from django.utils.html import format_html

from admission.base.errors import PolicyError
from portal.clusters.context import context_of
from portal.clusters.models import only_cluster
from portal.people.access import Access, access_of
from portal.store import publishing
from portal.store.diffs import revision_diff
from portal.store.models import Approval, Entry, Release
from portal.store.releases import live_number, release_contents
from portal.ui.page import PlainForm, errors_on, find, page, posted
from portal.ui.read_only_admin import ReadOnlyAdmin
from portal.ui.store.controls import controls_view
from portal.ui.store.entries import badge
from portal.ui.store.publish import impact_view, publish_url, publish_view


class _RollbackForm(PlainForm):
    note = forms.CharField(label="Reason", required=False, max_length=500)


class ReleaseAdmin(ReadOnlyAdmin):
    when_empty = (
        "Nothing has been published, so every request is admitted. Publishing drafts makes a release."
    )

    def get_urls(self) -> list[URLPattern]:
        view = self.admin_site.admin_view
        return [
            path("publish/", view(publish_view), name="store_release_publish"),
            path("publish/impact/<int:pk>/", view(impact_view), name="store_release_impact"),
            path("controls/", view(controls_view), name="store_release_controls"),
            path("<int:number>/rollback/", view(self.rollback_view), name="store_release_rollback"),
            *super().get_urls(),
        ]

    def get_list_display(self, request: HttpRequest) -> tuple[str, ...]:
        access = access_of(request.user)
        details = () if access.limited else ("author", "approver", "route", "summary")
        return ("__str__", "created_at", *details, "roll_back" if access.can_roll_back else "state")

    def lookup_allowed(self, lookup: str, value: str, request: HttpRequest | None = None) -> bool:
        return False  # a filter in the URL would tell what the hidden columns hold

    @admin.display(description="Note")
    def summary(self, release: Release) -> str:
        restored = f"The contents of release {release.restores}. " if release.restores is not None else ""
        return restored + release.note

    def state(self, release: Release) -> str:
        return badge("live", "good") if release.number == live_number(only_cluster()) else ""

    @admin.display(description="State")
    def roll_back(self, release: Release) -> str:
        url = reverse("admin:store_release_rollback", args=[release.number])
        link = format_html('<a class="gh-link" href="{}">Roll back to release {}</a>', url, release.number)
        return self.state(release) or link

    def change_view(self, request: HttpRequest, object_id: str, *args: Any, **kwargs: Any) -> HttpResponse:
        release, access = find(self, request, object_id), access_of(request.user)
        contents = access.narrow_entries(release.items.select_related("revision__entry"), "revision__entry__")
        return page(
            request,
            "store/release.html",
            str(release),
            opts=self.opts,
            original=release,
            is_live=release.number == live_number(only_cluster()),
            rows=_differences(release.number - 1, release.number, access),
            contents=[item.revision for item in contents.order_by("revision__entry__name")],
        )

    def rollback_view(self, request: HttpRequest, number: int) -> HttpResponse:
        access, live = access_of(request.user), live_number(only_cluster())
        if not access.can_roll_back:
            raise PermissionDenied
        if number > live:
            raise Http404("There is no such release")
        form = _RollbackForm(posted(request))
        if form.is_valid():
            with errors_on(form):
                if request.POST.get("base", str(live)) != str(live):
                    raise PolicyError(f"Release {live} came out after you opened this page", fix="look again")
                release = publishing.roll_back(
                    context_of(only_cluster()), number, author=access, note=form.cleaned_data["note"]
                )
                messages.success(request, f"{release} has the contents of release {number}.")
                return redirect("admin:store_release_changelist")
        title = f"Roll back to release {number}" if number else "Roll back to the empty release"
        rows = _differences(live, number, access)
        return page(request, "store/rollback.html", title, form=form, rows=rows, base=live)


def _differences(first: int, second: int, access: Access) -> list[tuple[Entry, list[str]]]:
    before, after = release_contents(first).revisions, release_contents(second).revisions
    entries = access.narrow_entries(Entry.objects.all())
    changed = (entry for entry in entries if before.get(entry.identity) != after.get(entry.identity))
    diffs = ((e, revision_diff(before.get(e.identity), after.get(e.identity))) for e in changed)
    return [(entry, lines) for entry, lines in diffs if lines]


class ApprovalAdmin(ReadOnlyAdmin):
    list_display = ("__str__", "status", "drafts", "note", "requested_by", "requested_at", "decided_by")
    list_filter = ("state",)
    when_empty = "Nobody has asked for approval. An author does so under Publish."
    fields = (*list_display[1:], "decided_at", "comment", "base")

    def get_queryset(self, request: HttpRequest) -> QuerySet[Approval]:
        return super().get_queryset(request).prefetch_related("revisions__entry")

    def change_view(self, request: HttpRequest, object_id: str, *args: Any, **kwargs: Any) -> HttpResponse:
        """An open request is reviewed where its author saw it."""
        approval = find(self, request, object_id)
        if approval.state in Approval.OPEN and access_of(request.user).can_author:
            return redirect(publish_url([revision.pk for revision in approval.revisions.all()]))
        response: HttpResponse = super().change_view(request, object_id, *args, **kwargs)
        return response

    @admin.display(description="State", ordering="state")
    def status(self, approval: Approval) -> str:
        return badge(approval.state, approval.state)

    def drafts(self, approval: Approval) -> str:
        return ", ".join(str(revision.entry) for revision in approval.revisions.all())
