from django.contrib import admin

from portal.jobs.models import Job
from portal.read_only import ReadOnlyAdmin


@admin.register(Job)
class JobAdmin(ReadOnlyAdmin):
    list_display = ("__str__", "state", "done", "total", "created_at", "finished_at", "error")
    list_filter = ("state", "name")
    exclude = ("checkpoint", "touched_at")
