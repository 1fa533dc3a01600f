"""The checklist for the cut-over, as a worker last made it."""

from typing import Any

from django.contrib import admin
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.response import TemplateResponse
from django.urls import URLPattern, path
from django.views.decorators.http import require_POST

from portal.cluster_policies.models import Preflight, Progress
from portal.cluster_policies.preflight.running import JOB
from portal.clusters.models import only_cluster
from portal.jobs.models import UNFINISHED, Job
from portal.jobs.starting import start_job
from portal.people.access import access_of
from portal.people.models import Role
from portal.store.releases import live_number
from portal.ui.read_only_admin import ReadOnlyAdmin


@admin.register(Preflight)
class PreflightAdmin(ReadOnlyAdmin):
    def has_module_permission(self, request: HttpRequest) -> bool:
        return super().has_module_permission(request) and _is_followed()

    def get_urls(self) -> list[URLPattern]:
        guarded = self.admin_site.admin_view
        return [
            path("", guarded(self.changelist_view), name="following_preflight_changelist"),
            path("run/", guarded(require_POST(self.run_view)), name="following_preflight_run"),
        ]

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        if not self.has_view_permission(request):
            raise PermissionDenied
        cluster, last = only_cluster(), self.get_queryset(request).first()
        job = Job.objects.filter(cluster=cluster, name=JOB).order_by("pk").last()
        context = {
            **self.admin_site.each_context(request),
            "title": "Preflight",
            "last": last,
            "left": sum(check["state"] != "ok" for check in last.checks) if last else None,
            "is_outdated": last and last.release != live_number(cluster),
            "is_followed": _is_followed(),
            "is_running": job and job.state in UNFINISHED,
            "failure": job and job.error,
            "may_run": access_of(request.user).can_author,
        }
        return TemplateResponse(request, "following/preflight.html", context)

    def run_view(self, request: HttpRequest) -> HttpResponse:
        access = access_of(request.user)
        if not self.has_view_permission(request):
            raise PermissionDenied
        access.require(Role.AUTHOR, "run the preflight")
        start_job(JOB, cluster=only_cluster(), by=access.name, slow=True)
        return redirect("admin:following_preflight_changelist")


def _is_followed() -> bool:
    return Progress.objects.filter(cluster=only_cluster()).exists()
