"""Roles and namespaces for admin pages.

Nobody is given Django's own permissions, so a page that is no `GuardedAdmin` is for administrators alone.
"""

from collections.abc import Sequence
from typing import Any

from django.db.models import QuerySet
from django.http import HttpRequest
from unfold.admin import ModelAdmin
from unfold.views import ChangeList

from portal.clusters.models import is_fleet
from portal.people.access import access_of
from portal.people.models import Role
from portal.ui.picker import PARAMETER, Picker, pick
from portal.visibility import belongs_to_a_cluster, may_see, visible_rows


class _OfChosenClusters(ChangeList):  # type: ignore[misc]
    """Every list takes `cluster`, so that the choice outlasts a visit to one that is the same for all."""

    root_queryset: QuerySet[Any]

    def get_filters_params(self, params: Any = None) -> dict[str, Any]:
        return {
            name: value for name, value in super().get_filters_params(params).items() if name != PARAMETER
        }

    def get_queryset(self, request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        if belongs_to_a_cluster(self.model):
            self.root_queryset = self.root_queryset.filter(
                cluster__in=self.model_admin.picker(request).chosen
            )
        return super().get_queryset(request, *args, **kwargs)


class GuardedAdmin(ModelAdmin):  # type: ignore[misc]
    """It shows the rows that `portal.visibility` gives the user.

    A view of its own must call `has_view_permission` and start from `get_queryset`. A list filter must take
    its choices from `get_queryset`, as Django's does for a plain field but not for a relation.
    """

    write_role = Role.ADMINISTRATOR
    on_removal = "This cannot be undone."
    when_empty = ""
    """What an empty list says, where its name does not tell what would fill it."""
    one_cluster = False
    """Whether the list is about one cluster at a time."""

    def picker(self, request: HttpRequest) -> Picker:
        return pick(request, many=not self.one_cluster)

    def get_changelist(self, request: HttpRequest, **kwargs: Any) -> Any:
        return _OfChosenClusters

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> Any:
        is_picked = (self.one_cluster or belongs_to_a_cluster(self.model)) and self.has_view_permission(
            request
        )
        picker = {"picker": self.picker(request)} if is_picked else {}
        return super().changelist_view(request, picker | (extra_context or {}))

    def get_list_display(self, request: HttpRequest) -> tuple[Any, ...]:
        return self.with_cluster(super().get_list_display(request), wanted=not self.one_cluster)

    def get_fields(self, request: HttpRequest, obj: Any = None) -> tuple[Any, ...]:
        return self.with_cluster(super().get_fields(request, obj))

    def with_cluster(self, columns: Sequence[Any], *, wanted: bool = True) -> tuple[Any, ...]:
        """In a fleet, a row that belongs to a cluster names it, in the second place."""
        is_named = wanted and "cluster" not in columns and belongs_to_a_cluster(self.model) and is_fleet()
        return (columns[0], "cluster", *columns[1:]) if is_named else tuple(columns)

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
