"""The list of policies, and uploading files."""

from django.contrib import admin, messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import URLPattern, path

from admission.base.limits import MAX_FILE_BYTES
from portal.clusters.context import context_of
from portal.clusters.models import only_cluster
from portal.people.models import Role
from portal.store.editing import read_uploads
from portal.store.importing import Request, import_documents
from portal.store.models import Entry, Policy
from portal.ui.page import PlainForm, errors_on, page, posted, require
from portal.ui.store.entries import EntryAdmin

WARNINGS_SHOWN = 20


class PolicyAdmin(EntryAdmin):
    roles = Policy.ROLES
    list_display = ("name", "kind", "namespace", "stored_mode", "revision", "state", "managed_by")
    list_filter = ("kind", "namespace")
    list_before_template = "store/policy_links.html"

    def get_urls(self) -> list[URLPattern]:
        upload = path("upload/", self.admin_site.admin_view(self.upload_view), name="store_policy_upload")
        return [upload, *super().get_urls()]

    @admin.display(description="Mode")
    def stored_mode(self, entry: Entry) -> str | None:
        return entry.draft.settings.get("mode") if entry.draft else None

    def upload_view(self, request: HttpRequest) -> HttpResponse:
        access = require(request, Role.AUTHOR)
        form = PlainForm(posted(request))
        if form.is_valid():
            with errors_on(form):
                files = request.FILES.getlist("files")
                documents, notes = read_uploads((f.name or "", f.read(MAX_FILE_BYTES + 1)) for f in files)
                report = import_documents(context_of(only_cluster()), documents, Request(), access)
                messages.success(request, report.summary)
                warnings = [*notes, *report.warnings]
                if len(warnings) > WARNINGS_SHOWN:
                    warnings[WARNINGS_SHOWN:] = [f"and {len(warnings) - WARNINGS_SHOWN} more"]
                for warning in warnings:
                    messages.warning(request, warning)
                return redirect("admin:store_policy_changelist")
        return page(request, "store/upload.html", "Upload files", form=form)
