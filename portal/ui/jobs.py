from typing import Any

from django.contrib import admin
from django.db.models import Q, QuerySet
from django.http import HttpRequest, HttpResponse
from django.utils.html import format_html

from portal.jobs.models import UNFINISHED, Job
from portal.overview.health import workers
from portal.ui.read_only_admin import ReadOnlyAdmin, message_column

RELOAD_SECONDS = 3


def progress_bar(job: Job) -> str:
    """With no total, the browser draws a bar that only shows activity."""
    if job.state != Job.State.RUNNING:
        return job.get_state_display()
    if not job.total:
        return format_html('<progress aria-label="Running"></progress> {}', f"{job.done:,}")
    text = f"{job.done:,} of {job.total:,}"
    bar = '<progress aria-label="Running" max="{}" value="{}"></progress> {}'
    return format_html(bar, job.total, job.done, text)


def reloading(response: HttpResponse, while_: bool) -> HttpResponse:
    if while_ and response.status_code == 200:
        response["Refresh"] = str(RELOAD_SECONDS)
    return response


class _Routine(admin.SimpleListFilter):
    """Periodic jobs run every few seconds, and would bury the rest. One that has failed always shows."""

    title, parameter_name = "periodic runs", "periodic"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        return [("all", "All")]

    def choices(self, changelist: Any) -> Any:
        first, *rest = super().choices(changelist)
        return [first | {"display": "Slow or failed"}, *rest]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Job]) -> QuerySet[Job]:
        routine = Q(periodic=True, slow=False) & ~Q(state=Job.State.FAILED)
        return queryset if self.value() else queryset.exclude(routine)


@admin.register(Job)
class JobAdmin(ReadOnlyAdmin):
    list_display: tuple[str, ...] = (
        "__str__",
        "progress",
        "requested_by",
        "created_at",
        "finished_at",
        "shown_error",
    )
    list_before_template = "overview/above_list.html"
    list_filter: tuple[Any, ...] = (_Routine, "state", "name")
    fields: tuple[str, ...] = (
        *("name", "arguments", "requested_by", "progress", "attempts"),
        *("created_at", "finished_at", "result", "shown_error"),
    )
    shown_error = message_column("error")

    @admin.display(ordering="state")
    def progress(self, job: Job) -> str:
        return progress_bar(job)

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        busy = self.get_queryset(request).filter(state__in=UNFINISHED, slow=True).exists()
        context = {"checks": [(None, workers())]} | (extra_context or {})
        return reloading(super().changelist_view(request, context), busy)
