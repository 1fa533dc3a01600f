"""The admin of records that only Gatehouse writes."""

from typing import Any

from django.contrib import admin
from django.http import HttpRequest

from portal.ui.guarded_admin import GuardedAdmin
from portal.ui.templatetags.wording import without_flags


def message_column(field: str) -> Any:
    """An admin's method that shows a field which holds one of Gatehouse's messages."""

    @admin.display(description=field, ordering=field)
    def column(_admin: Any, row: Any) -> str:
        return without_flags(getattr(row, field)) or "-"

    return column


class ReadOnlyAdmin(GuardedAdmin):
    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False
