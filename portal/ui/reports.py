"""Order, watch and download reports, and edit their schedules."""

import copy
from typing import Any

from django import forms
from django.contrib import admin
from django.core.exceptions import PermissionDenied
from django.http import Http404, HttpRequest, HttpResponse, StreamingHttpResponse
from django.template.defaultfilters import filesizeformat
from django.urls import URLPattern, path, reverse
from django.utils.html import format_html, format_html_join
from unfold.widgets import UnfoldAdminTextInputWidget

from portal.clusters.models import is_fleet
from portal.downloads import report_download
from portal.jobs.models import UNFINISHED
from portal.people.access import access_of
from portal.reports.forms import ReportForm, ScheduleForm
from portal.reports.models import Order, Report, Schedule
from portal.reports.orders import order_report, remove_order, save_schedule, scope_of
from portal.ui.guarded_admin import GuardedAdmin
from portal.ui.jobs import progress_bar, reloading


class _OrderAdmin(GuardedAdmin):
    def get_form(self, request: HttpRequest, obj: Any = None, **options: Any) -> Any:
        form = super().get_form(request, obj, **options)
        for name in form.declared_fields.keys() & form.base_fields.keys():
            field: forms.Field = copy.deepcopy(form.base_fields[name])
            field.widget = UnfoldAdminTextInputWidget()
            form.base_fields[name] = field
        form.by = access_of(request.user)
        return form

    def get_fields(self, request: HttpRequest, obj: Any = None) -> tuple[str, ...]:
        shows_clusters = is_fleet() or (obj and obj.clusters)
        return tuple(name for name in self.form.Meta.fields if name != "clusters" or shows_clusters)

    def get_list_display(self, request: HttpRequest) -> tuple[str, ...]:
        first, *rest = self.list_display
        return (first, *(("covers",) if is_fleet() else ()), *rest)

    @admin.display(description="Clusters")
    def covers(self, order: Order) -> str:
        return ", ".join(order.clusters or ()) or (order.cluster if isinstance(order, Report) else "all")

    def delete_model(self, request: HttpRequest, obj: Report | Schedule) -> None:
        remove_order(obj, by=access_of(request.user))

    @admin.display(description="Namespaces")
    def scope(self, order: Order) -> str:
        return scope_of(order)


@admin.register(Report)
class ReportAdmin(_OrderAdmin):
    form = ReportForm
    list_display = ("__str__", "file", "period", "scope", "notes", "requested_by", "created_at")
    when_empty = "No report has been ordered yet."
    list_select_related = ("job",)

    def get_urls(self) -> list[URLPattern]:
        view = self.admin_site.admin_view(self.download_view)
        return [path("<int:pk>/download/", view, name="reports_report_download"), *super().get_urls()]

    def get_fields(self, request: HttpRequest, obj: Report | None = None) -> tuple[str, ...]:
        return ("kind", "cluster", *self.list_display[1:], "schedule") if obj else super().get_fields(request)

    def get_list_filter(self, request: HttpRequest) -> tuple[str, ...]:
        return ("kind", "format", *(() if access_of(request.user).limited else ("schedule",)))

    def has_add_permission(self, request: HttpRequest) -> bool:
        return self.has_view_permission(request)

    def has_change_permission(self, request: HttpRequest, obj: Report | None = None) -> bool:
        return False

    def save_model(self, request: HttpRequest, obj: Report, form: Any, change: bool) -> None:
        order_report(obj, by=access_of(request.user))

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        busy = self.get_queryset(request).filter(job__state__in=UNFINISHED).exists()
        return reloading(super().changelist_view(request, extra_context), busy)

    def download_view(self, request: HttpRequest, pk: int) -> StreamingHttpResponse:
        if not self.has_view_permission(request):
            raise PermissionDenied
        if (report := self.get_queryset(request).exclude(size=None).filter(pk=pk).first()) is None:
            raise Http404("There is no such report, or it is not ready")
        return report_download(report)

    def period(self, report: Report) -> str:
        if report.until is None:
            return "the present"
        start = f"{report.since:%Y-%m-%d %H:%M}" if report.since else "the beginning"
        return f"{start} to {report.until:%Y-%m-%d %H:%M}"

    def notes(self, report: Report) -> str:
        texts = [*(report.cautions or ())]
        if report.replaced:
            texts.append("A later report covers this period again.")
        return format_html_join("", '<p class="gh-caution">{}</p>', ((text,) for text in texts))

    def file(self, report: Report) -> str:
        if report.size is not None:
            url = reverse("admin:reports_report_download", args=[report.pk])
            link = '<a class="gh-link" href="{}">Download</a> ({}, {})'
            return format_html(link, url, report.get_format_display(), filesizeformat(report.size))
        if report.job is None:
            return "Failed"
        return f"Failed: {report.job.error}" if report.job.error else progress_bar(report.job)


@admin.register(Schedule)
class ScheduleAdmin(_OrderAdmin):
    form = ScheduleForm
    list_display = ("name", "kind", "format", "every", "scope", "enabled", "covered_until", "requested_by")

    def save_model(self, request: HttpRequest, obj: Schedule, form: Any, change: bool) -> None:
        save_schedule(obj, by=access_of(request.user))
