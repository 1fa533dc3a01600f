"""The admin of records that only Gatehouse writes."""

from typing import Any

from django.http import HttpRequest

from portal.ui.guarded_admin import GuardedAdmin


class ReadOnlyAdmin(GuardedAdmin):
    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False
