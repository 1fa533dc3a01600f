from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils import timezone

from portal.generation.models import Work
from portal.people.access import access_of
from portal.read_only import ReadOnlyAdmin


@admin.register(Work)
class FailureAdmin(ReadOnlyAdmin):
    namespace_field = "namespace"
    list_display = ("step", "subject", "error", "attempts", "next_attempt", "created_at")
    fields = list_display
    list_filter = ("step",)
    search_fields = ("step", "subject", "error")
    ordering = ("-id",)
    actions = ("retry",)

    def get_queryset(self, request: HttpRequest) -> QuerySet[Work]:
        return super().get_queryset(request).exclude(error="")

    def has_retry_permission(self, request: HttpRequest) -> bool:
        return access_of(request.user).can_author

    @admin.display(ordering="due_at", empty_value="Given up")
    def next_attempt(self, work: Work) -> object:
        return work.due_at

    @admin.action(description="Try again", permissions=["retry"])
    def retry(self, request: HttpRequest, rows: QuerySet[Work]) -> None:
        messages.info(request, f"Queued again: {rows.update(attempts=0, due_at=timezone.now())}.")
