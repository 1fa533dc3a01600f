"""Releases: the list, publishing, and rolling back."""

from typing import Any

from django.contrib import admin, messages
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.response import TemplateResponse
from django.urls import URLPattern, path, reverse
from django.utils.html import format_html, format_html_join

from admission.cluster.connection import Connection
from admission.errors import Invalid
from portal.people.access import access_of
from portal.read_only import ReadOnlyAdmin
from portal.store import publishing
from portal.store.diffs import revision_diff
from portal.store.models import Release
from portal.store.releases import live_number, release_contents


class ReleaseAdmin(ReadOnlyAdmin):
    list_display = ("__str__", "created_at", "author", "summary", "roll_back")
    fields = ("number", "created_at", "author", "summary", "contents", "roll_back")
    list_before_template = "store/publish_link.html"

    def get_urls(self) -> list[URLPattern]:
        view = self.admin_site.admin_view
        return [
            path("publish/", view(self.publish_view), name="store_release_publish"),
            path("<int:number>/rollback/", view(self.rollback_view), name="store_release_rollback"),
            *super().get_urls(),
        ]

    @admin.display(description="Note")
    def summary(self, release: Release) -> str:
        restored = f"Rolled back to release {release.restores}. " if release.restores is not None else ""
        return restored + release.note

    @admin.display
    def contents(self, release: Release) -> str:
        revisions = release_contents(release.number).revisions.values()
        links = ((reverse("admin:store_revision_change", args=[r.pk]), r) for r in revisions)
        return format_html_join("", '<p><a class="gh-link" href="{}">{}</a></p>', links)

    @admin.display(description="Roll back")
    def roll_back(self, release: Release) -> str:
        if release.number == live_number():
            return "live"
        url = reverse("admin:store_release_rollback", args=[release.number])
        return format_html('<a class="gh-link" href="{}">Roll back to release {}</a>', url, release.number)

    def publish_view(self, request: HttpRequest) -> HttpResponse:
        _require_publisher(request)
        changes = publishing.unpublished()
        posted = set(request.POST.getlist("revision"))
        chosen = [c.after for c in changes if request.method != "POST" or str(c.after.pk) in posted]
        errors: list[object] = []
        warnings: list[str] = []
        try:
            proposal = publishing.propose(chosen, Connection.from_environment())
            errors, warnings = list(proposal.blockers), proposal.warnings
            if request.method == "POST" and len(chosen) != len(posted):
                errors.append("A draft changed after you opened this page. Look at it again.")
            elif request.method == "POST":
                note = request.POST.get("note", "").replace("\0", "")
                if release := publishing.publish(proposal, author=access_of(request.user), note=note):
                    return _done(request, f"Published release {release.number}.", warnings)
                errors.append("Choose at least one draft.")
        except Invalid as invalid:
            errors = list(invalid.errors)
        rows = [
            (change, change.after in chosen, revision_diff(change.before, change.after)) for change in changes
        ]
        return self._page(request, "publish", "Publish", rows=rows, errors=errors, warnings=warnings)

    def rollback_view(self, request: HttpRequest, number: int) -> HttpResponse:
        _require_publisher(request)
        errors: list[object] = []
        if request.method == "POST":
            try:
                release = publishing.roll_back(number, author=access_of(request.user))
                return _done(request, f"Release {release.number} has the contents of release {number}.", [])
            except Invalid as invalid:
                errors = list(invalid.errors)
        live, old = release_contents(live_number()).revisions, release_contents(number).revisions
        diffs = ((i, revision_diff(live.get(i), old.get(i))) for i in sorted(live.keys() | old.keys()))
        rows = [(str(identity), lines) for identity, lines in diffs if lines]
        return self._page(request, "rollback", f"Roll back to release {number}", rows=rows, errors=errors)

    def _page(self, request: HttpRequest, name: str, title: str, **context: Any) -> HttpResponse:
        common = self.admin_site.each_context(request) | {"title": title, "opts": self.opts}
        return TemplateResponse(request, f"store/{name}.html", common | context)


def _require_publisher(request: HttpRequest) -> None:
    if not request.user.has_perm("store.add_release"):
        raise PermissionDenied


def _done(request: HttpRequest, text: str, warnings: list[str]) -> HttpResponse:
    messages.success(request, text)
    for warning in warnings:
        messages.warning(request, warning)
    return redirect("admin:store_release_changelist")
