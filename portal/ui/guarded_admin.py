"""Roles and namespaces for admin pages.

Nobody is given Django's own permissions, so a page that is no `GuardedAdmin` is for administrators alone.
"""

from collections.abc import Sequence
from typing import Any

from django.db.models import QuerySet
from django.http import HttpRequest
from unfold.admin import ModelAdmin

from portal.people.access import access_of
from portal.people.models import Role
from portal.visibility import may_see, visible_rows


class GuardedAdmin(ModelAdmin):  # type: ignore[misc]
    """It shows the rows that `portal.visibility` gives the user.

    A view of its own must call `has_view_permission` and start from `get_queryset`. A list filter must take
    its choices from `get_queryset`, as Django's does for a plain field but not for a relation.
    """

    write_role = Role.ADMINISTRATOR
    on_removal = "This cannot be undone."
    when_empty = ""
    """What an empty list says, where its name does not tell what would fill it."""

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        rows = visible_rows(access_of(request.user), self.model)
        ordering = self.get_ordering(request)
        return rows.order_by(*ordering) if ordering else rows

    def has_module_permission(self, request: HttpRequest) -> bool:
        return self.has_view_permission(request)

    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return may_see(access_of(request.user), self.model)

    def has_add_permission(self, request: HttpRequest) -> bool:
        return self._may_write(request)

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return self._may_write(request)

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return self._may_write(request)

    def get_deleted_objects(self, objs: Sequence[Any], request: HttpRequest) -> tuple[Any, ...]:
        """A sentence, where Django would list the rows of tables that users never see."""
        return [self.on_removal], {}, set(), []

    def get_actions(self, request: HttpRequest) -> dict[str, Any]:
        """Django deletes a selection by one query, which leaves no record."""
        actions = super().get_actions(request)
        return {name: action for name, action in actions.items() if name != "delete_selected"}

    def render_change_form(
        self, request: HttpRequest, context: dict[str, Any], *args: Any, **kwargs: Any
    ) -> Any:
        context |= {"show_save_and_continue": False, "show_save_and_add_another": False}
        return super().render_change_form(request, context, *args, **kwargs)

    def _may_write(self, request: HttpRequest) -> bool:
        access = access_of(request.user)
        return may_see(access, self.model) and access.has_role(self.write_role)
