from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils.formats import date_format

from portal.generation.failed_writes import failed, queue_again
from portal.generation.models import Work
from portal.people.access import access_of
from portal.ui.read_only_admin import ReadOnlyAdmin, message_column
from portal.ui.templatetags.wording import without_flags

ELSEWHERE = "Details that may concern other namespaces are shown to users who see the whole cluster."


@admin.register(Work)
class FailureAdmin(ReadOnlyAdmin):
    list_filter = ("step",)
    ordering = ("-id",)
    when_empty = "No write is failing. What a generate or mutate-existing rule cannot write is listed here."
    actions = ("retry",)
    shown_error = message_column("error")

    def get_queryset(self, request: HttpRequest) -> QuerySet[Work]:
        return failed(super().get_queryset(request))

    def get_list_display(self, request: HttpRequest) -> tuple[str, ...]:
        error = "own_part" if access_of(request.user).limited_to_namespaces else "shown_error"
        return self.with_cluster(("step", "subject", error, "attempts", "next_attempt", "created_at"))

    def get_fields(self, request: HttpRequest, obj: Work | None = None) -> tuple[str, ...]:
        return self.get_list_display(request)

    def get_search_fields(self, request: HttpRequest) -> tuple[str, ...]:
        return ("step", "subject", "own_error" if access_of(request.user).limited_to_namespaces else "error")

    def lookup_allowed(self, lookup: str, value: str, request: HttpRequest | None = None) -> bool:
        """Django would filter by any column, so what is not shown could be guessed letter by letter."""
        return lookup.partition("__")[0] in self.list_filter

    @admin.display(description="error")
    def own_part(self, work: Work) -> str:
        rest = "" if work.own_error == work.error else ELSEWHERE
        return f"{without_flags(work.own_error)}\n{rest}".strip()

    def has_retry_permission(self, request: HttpRequest) -> bool:
        return access_of(request.user).can_author

    @admin.display(ordering="due_at")
    def next_attempt(self, work: Work) -> str:
        return date_format(work.due_at, "DATETIME_FORMAT") if work.due_at else "Given up"

    @admin.action(description="Try again", permissions=["retry"])
    def retry(self, request: HttpRequest, rows: QuerySet[Work]) -> None:
        messages.info(request, f"Queued again: {queue_again(access_of(request.user), rows)}.")
