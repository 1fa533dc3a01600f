"""Roles and namespaces for admin pages.

Nobody is given Django's own permissions, so a page that is no `GuardedAdmin` is for administrators alone.
"""

from collections.abc import Sequence
from typing import Any

from django.db.models import QuerySet
from django.http import HttpRequest
from unfold.admin import ModelAdmin

from portal.people.access import Access, access_of
from portal.people.models import Role


class GuardedAdmin(ModelAdmin):  # type: ignore[misc]
    """Closed to users who are limited to namespaces, until it sets `namespace_field` or overrides `narrow`.

    A view of its own must call `has_view_permission` and start from `get_queryset`. A list filter must take
    its choices from `get_queryset`, as Django's does for a plain field but not for a relation.
    """

    view_role = Role.VIEWER
    write_role = Role.ADMINISTRATOR
    namespace_field = ""
    on_removal = "This cannot be undone."
    when_empty = ""
    """What an empty list says, where its name does not tell what would fill it."""

    def narrow(self, access: Access, rows: QuerySet[Any]) -> QuerySet[Any]:
        """The rows for a user who is limited to namespaces."""
        return access.narrow(rows, self.namespace_field)

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        access = access_of(request.user)
        rows: QuerySet[Any] = super().get_queryset(request)
        if not self._allows(request, self.view_role):
            return rows.none()
        return self.narrow(access, rows) if access.limited else rows

    def has_module_permission(self, request: HttpRequest) -> bool:
        return self.has_view_permission(request)

    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return self._allows(request, self.view_role)

    def has_add_permission(self, request: HttpRequest) -> bool:
        return self._allows(request, self.write_role)

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return self._allows(request, self.write_role)

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return self._allows(request, self.write_role)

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

    def _allows(self, request: HttpRequest, role: Role) -> bool:
        access = access_of(request.user)
        narrows = bool(self.namespace_field) or type(self).narrow is not GuardedAdmin.narrow
        return access.has_role(role) and (narrows or not access.limited)
