"""The checklist for the cut-over, as a worker last made it."""

from typing import Any

from django.contrib import admin
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.response import TemplateResponse
from django.urls import URLPattern, path, reverse
from django.views.decorators.http import require_POST

from portal.cluster_policies.models import Preflight, Progress
from portal.cluster_policies.preflight.running import JOB
from portal.jobs.models import UNFINISHED, Job
from portal.jobs.starting import start_job
from portal.people.access import access_of
from portal.people.models import Role
from portal.store.releases import live_number
from portal.ui.read_only_admin import ReadOnlyAdmin
from portal.visibility import visible_rows


@admin.register(Preflight)
class PreflightAdmin(ReadOnlyAdmin):
    one_cluster = True

    def has_module_permission(self, request: HttpRequest) -> bool:
        return (
            super().has_module_permission(request)
            and visible_rows(access_of(request.user), Progress).exists()
        )

    def get_urls(self) -> list[URLPattern]:
        guarded = self.admin_site.admin_view
        return [
            path("", guarded(self.changelist_view), name="following_preflight_changelist"),
            path("run/", guarded(require_POST(self.run_view)), name="following_preflight_run"),
        ]

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        if not self.has_view_permission(request):
            raise PermissionDenied
        cluster = (picker := self.picker(request)).cluster
        last = self.get_queryset(request).filter(cluster=cluster).first()
        job = Job.objects.filter(cluster=cluster, name=JOB).order_by("pk").last()
        context = {
            **self.admin_site.each_context(request),
            "title": "Preflight",
            "last": last,
            "left": sum(check["state"] != "ok" for check in last.checks) if last else None,
            "is_outdated": last and last.release != live_number(cluster),
            "picker": picker,
            "is_followed": Progress.objects.filter(cluster=cluster).exists(),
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
        picker = self.picker(request)
        start_job(JOB, cluster=picker.cluster, by=access.name, slow=True)
        return redirect(reverse("admin:following_preflight_changelist") + picker.query)
