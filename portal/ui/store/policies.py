"""The list of policies, a policy's page, and uploading files."""

from typing import Any

from django import forms
from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import redirect, render
from django.template.loader import render_to_string
from django.urls import URLPattern, path
from django.utils.html import format_html
from django.views.decorators.http import require_POST

from admission.base.errors import Invalid, PolicyError
from admission.base.limits import MAX_FILE_BYTES
from portal.clusters.context import context_of
from portal.clusters.models import only_cluster
from portal.people.access import access_of
from portal.people.clusters import choose_cluster
from portal.people.models import Role
from portal.store.editing import read_uploads, unsaved_revision
from portal.store.importing import Request, import_documents
from portal.store.models import Entry, Policy, Revision
from portal.ui.page import PlainForm, errors_on, page, posted, require
from portal.ui.playground import case_context, case_form, run_form
from portal.ui.store.entries import EntryAdmin, TextForm, found_by_text
from portal.ui.store.policy_summary import PolicySummary, live_modes, purpose_of
from portal.ui.templatetags.wording import without_flags

WARNINGS_SHOWN = 20


class PolicyAdmin(EntryAdmin):
    roles = Policy.ROLES
    list_display = ("policy", "kind", "namespace", "in_force", "state", "managed_by")
    editor_template = "store/policy.html"
    search_help_text = "Name, title, kind or mode"
    when_empty = "No policy yet. Write one, or upload the files that you have."
    list_filter = ("kind", "namespace")
    list_before_template = "store/policy_links.html"
    one_cluster = True

    def get_urls(self) -> list[URLPattern]:
        upload = path("upload/", self.admin_site.admin_view(self.upload_view), name="store_policy_upload")
        run = path("try/", self.admin_site.admin_view(require_POST(self.try_view)), name="store_policy_try")
        return [upload, run, *super().get_urls()]

    def get_changelist_instance(self, request: HttpRequest) -> Any:
        listed, modes = super().get_changelist_instance(request), live_modes(self.picker(request).cluster)
        for entry in listed.result_list:
            entry.modes = modes(entry)
        return listed

    def get_search_results(self, request: HttpRequest, queryset: QuerySet[Policy], search_term: str) -> Any:
        modes = live_modes(self.picker(request).cluster)

        def shown(entry: Entry) -> list[object]:
            return [entry, purpose_of(entry).title, entry.source, *modes(entry)]

        return found_by_text(queryset, search_term, shown), False

    @admin.display(description="Name", ordering="name")
    def policy(self, entry: Entry) -> str:
        return format_html('{}<span class="gh-hint block">{}</span>', entry.name, purpose_of(entry).title)

    @admin.display(description="In force")
    def in_force(self, entry: Any) -> str:
        return render_to_string("store/modes.html", {"modes": entry.modes})

    def beside_editor(self, request: HttpRequest, entry: Entry | None) -> dict[str, Any]:
        access = access_of(request.user)
        context = {"summary": entry and PolicySummary(entry.cluster or choose_cluster(access), entry, access)}
        if not access.has_role(Role.AUTHOR):
            return context
        form = case_form(access)
        form.fields["manifest"].widget = forms.Textarea({"rows": 10, "spellcheck": "false"})
        return context | case_context(form, access)

    def try_view(self, request: HttpRequest) -> HttpResponse:
        """Runs the text in the editor, which need not be saved, and gives the result alone."""
        access = require(request, Role.AUTHOR)

        def edited(data: QueryDict) -> Revision:
            form = TextForm(data, {})
            form.add_strictness("")
            if not form.is_valid():
                raise Invalid(PolicyError(str(error)) for errors in form.errors.values() for error in errors)
            return unsaved_revision(form.cleaned_data["text"], form.value(), access)

        result = run_form(request.POST, access, edited=edited)
        return render(request, "playground/result.html", {"result": result})

    def upload_view(self, request: HttpRequest) -> HttpResponse:
        access = require(request, Role.AUTHOR)
        form = PlainForm(posted(request))
        if form.is_valid():
            with errors_on(form):
                files = request.FILES.getlist("files")
                documents, notes = read_uploads((f.name or "", f.read(MAX_FILE_BYTES + 1)) for f in files)
                report = import_documents(
                    context_of(only_cluster()), documents, Request(has_flags=False), access
                )
                messages.success(request, report.summary)
                warnings = [*notes, *report.warnings]
                if len(warnings) > WARNINGS_SHOWN:
                    warnings[WARNINGS_SHOWN:] = [f"and {len(warnings) - WARNINGS_SHOWN} more"]
                for warning in warnings:
                    messages.warning(request, without_flags(warning))
                return redirect("admin:store_policy_changelist")
        return page(request, "store/upload.html", "Upload files", form=form)
