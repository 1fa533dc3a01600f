"""Order, watch and download reports, and edit their schedules."""

import copy
from typing import Any

from django import forms
from django.contrib import admin
from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.db.models import QuerySet
from django.http import Http404, HttpRequest, HttpResponse, StreamingHttpResponse
from django.template.defaultfilters import filesizeformat
from django.urls import URLPattern, path, reverse
from django.utils.html import format_html
from django.utils.http import content_disposition_header
from unfold.widgets import UnfoldAdminTextInputWidget

from admission.values import JsonObject
from portal.jobs.models import UNFINISHED
from portal.people.access import Access, access_of
from portal.people.changes import record
from portal.reports.formats import WRITERS
from portal.reports.forms import ReportForm, ScheduleForm
from portal.reports.making import file_name
from portal.reports.models import Order, Report, Schedule
from portal.reports.storing import read_report, start_report
from portal.ui.guarded_admin import GuardedAdmin
from portal.ui.jobs import progress_bar, reloading


class _OrderAdmin(GuardedAdmin):
    def get_form(self, request: HttpRequest, obj: Any = None, **options: Any) -> Any:
        form = super().get_form(request, obj, **options)
        for name in form.declared_fields.keys() & form.base_fields.keys():
            field: forms.Field = copy.deepcopy(form.base_fields[name])
            field.widget = UnfoldAdminTextInputWidget()
            form.base_fields[name] = field
        return form

    def delete_model(self, request: HttpRequest, obj: Report | Schedule) -> None:
        with transaction.atomic():
            record(access_of(request.user), "removed", self.opts.model_name, obj, self._state(obj))
            obj.delete()

    def _state(self, order: Order) -> JsonObject:
        return {name: str(getattr(order, name)) for name in self.form.Meta.fields} | {
            "namespaces": self.scope(order)
        }

    @admin.display(description="Namespaces")
    def scope(self, order: Order) -> str:
        return "all" if order.namespaces is None else ", ".join(order.namespaces) or "none"


@admin.register(Report)
class ReportAdmin(_OrderAdmin):
    form = ReportForm
    list_display = ("__str__", "file", "format", "since", "until", "scope", "requested_by", "created_at")
    list_select_related = ("job",)

    def get_urls(self) -> list[URLPattern]:
        view = self.admin_site.admin_view(self.download_view)
        return [path("<int:pk>/download/", view, name="reports_report_download"), *super().get_urls()]

    def get_fields(self, request: HttpRequest, obj: Report | None = None) -> tuple[str, ...]:
        return ("kind", "cluster", *self.list_display[1:], "schedule") if obj else ReportForm.Meta.fields

    def narrow(self, access: Access, rows: QuerySet[Report]) -> QuerySet[Report]:
        """Their own, as long as they may still see every namespace in it."""
        own = rows.filter(requested_by=access.name).values_list("pk", "namespaces")
        return rows.filter(pk__in=[pk for pk, names in own if names and all(map(access.can_see, names))])

    def get_list_filter(self, request: HttpRequest) -> tuple[str, ...]:
        return ("kind", "format", *(() if access_of(request.user).limited else ("schedule",)))

    def get_form(self, request: HttpRequest, obj: Any = None, **options: Any) -> Any:
        form = super().get_form(request, obj, **options)
        form.allowed_namespaces = access_of(request.user).namespaces
        return form

    def has_add_permission(self, request: HttpRequest) -> bool:
        return self.has_view_permission(request)

    def has_change_permission(self, request: HttpRequest, obj: Report | None = None) -> bool:
        return False

    def save_model(self, request: HttpRequest, obj: Report, form: Any, change: bool) -> None:
        obj.requested_by = request.user.get_username()
        start_report(obj)

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        busy = self.get_queryset(request).filter(job__state__in=UNFINISHED).exists()
        return reloading(super().changelist_view(request, extra_context), busy)

    def download_view(self, request: HttpRequest, pk: int) -> StreamingHttpResponse:
        if not self.has_view_permission(request):
            raise PermissionDenied
        if (report := self.get_queryset(request).exclude(size=None).filter(pk=pk).first()) is None:
            raise Http404("There is no such report, or it is not ready")
        headers = {
            "Content-Type": WRITERS[report.format].media_type,
            "Content-Length": str(report.size),
            "Content-Disposition": content_disposition_header(True, file_name(report)),
        }
        return StreamingHttpResponse(read_report(report), headers=headers)

    def file(self, report: Report) -> str:
        if report.size is not None:
            url = reverse("admin:reports_report_download", args=[report.pk])
            return format_html(
                '<a class="gh-link" href="{}">Download</a> ({})', url, filesizeformat(report.size)
            )
        if report.job is None:
            return "Failed"
        return f"Failed: {report.job.error}" if report.job.error else progress_bar(report.job)


@admin.register(Schedule)
class ScheduleAdmin(_OrderAdmin):
    form = ScheduleForm
    list_display = ("name", "kind", "format", "every", "scope", "enabled", "covered_until", "requested_by")

    def save_model(self, request: HttpRequest, obj: Schedule, form: Any, change: bool) -> None:
        """Its reports are made in the name of whoever saved it last."""
        obj.requested_by = request.user.get_username()
        with transaction.atomic():
            stored = Schedule.objects.filter(pk=obj.pk).first()
            obj.save()
            action, before = ("changed", self._state(stored)) if stored else ("added", None)
            record(access_of(request.user), action, "schedule", obj, before, self._state(obj))
