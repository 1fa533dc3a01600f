"""What every view shares: who may call it, what it reads, and how it pages."""

import re
from collections.abc import Callable
from typing import Any

from django.db.models import Model, QuerySet
from django.utils.cache import add_never_cache_headers
from django_filters.rest_framework import DjangoFilterBackend
from drf_spectacular.utils import OpenApiParameter
from rest_framework import mixins, viewsets
from rest_framework.authentication import SessionAuthentication
from rest_framework.exceptions import NotAuthenticated, ValidationError
from rest_framework.filters import BaseFilterBackend
from rest_framework.pagination import Cursor, CursorPagination
from rest_framework.permissions import SAFE_METHODS
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.serializers import BaseSerializer
from rest_framework.views import APIView

from portal.api.errors import reply_to
from portal.api.formats import JsonParser, JsonRenderer
from portal.api.shapes import refuse_unknown
from portal.clusters.models import Cluster
from portal.people.access import Access, NotPermitted, access_of
from portal.people.authentication import TokenAuthentication
from portal.people.clusters import choose_cluster, choose_clusters
from portal.people.models import Role
from portal.visibility import belongs_to_a_cluster, may_see, visibility_of, visible_rows

PAGE_SIZE = 100
LARGEST_PAGE = 500
ID = "[0-9]{1,18}"
CLUSTER = OpenApiParameter("cluster", description="By default the installation's own, or your first.")
CLUSTERS = OpenApiParameter("cluster", many=True, explode=True, description="By default all yours.")


class Endpoint(APIView):
    authentication_classes = (TokenAuthentication, SessionAuthentication)
    parser_classes: tuple[Any, ...] = (JsonParser,)
    renderer_classes: tuple[Any, ...] = (JsonRenderer,)
    write_role = Role.AUTHOR
    """The least that any change takes. The services check the rest."""

    @property
    def access(self) -> Access:
        return access_of(self.request.user)

    def check_permissions(self, request: Request) -> None:
        if not request.user.is_authenticated:
            raise NotAuthenticated
        self.access.require(Role.VIEWER if request.method in SAFE_METHODS else self.write_role, "do this")

    def clusters(self) -> list[Cluster]:
        """Those that the query names. See `CLUSTERS`."""
        return choose_clusters(self.access, self.request.query_params.getlist("cluster"))

    def cluster(self) -> Cluster:
        """For reading. See `CLUSTER`."""
        if self.request.query_params.getlist("cluster")[1:]:
            raise ValidationError({"cluster": "this is about one cluster at a time"})
        return choose_cluster(self.access, self.request.query_params.get("cluster", ""))

    def asked(self, shape: type[BaseSerializer[Any]]) -> dict[str, Any]:
        """The checked query, apart from `cluster`."""
        query = self.request.query_params.dict()
        return checked(shape, {name: value for name, value in query.items() if name != "cluster"})

    def given(self, shape: type[BaseSerializer[Any]]) -> dict[str, Any]:
        """The checked body."""
        if self.request.query_params:
            raise ValidationError("this takes no query; give its options in the body")
        return checked(shape, self.request.data)

    def reply(self, shape: type[BaseSerializer[Any]], value: Any, status: int = 200) -> Response:
        return Response(
            shape(value, many=isinstance(value, list), context={"request": self.request}).data, status
        )

    def perform_content_negotiation(self, request: Request, force: bool = False) -> Any:
        """A download has its own type, and `format` is a field of reports."""
        return self.renderer_classes[0](), self.renderer_classes[0].media_type

    def get_exception_handler(self) -> Callable[..., Response | None]:
        return reply_to

    def finalize_response(self, request: Request, response: Response, *args: Any, **kwargs: Any) -> Response:
        add_never_cache_headers(response)
        return super().finalize_response(request, response, *args, **kwargs)


class Newest(CursorPagination):
    ordering = "-pk"
    page_size = PAGE_SIZE
    page_size_query_param = "limit"
    max_page_size = LARGEST_PAGE

    def decode_cursor(self, request: Request) -> Cursor | None:
        cursor = super().decode_cursor(request)
        if cursor and cursor.position is not None and not re.fullmatch(ID, str(cursor.position)):
            raise ValidationError({"cursor": "follow `next` as it is"})
        return cursor


class Filters(DjangoFilterBackend):  # type: ignore[misc]
    def filter_queryset(self, request: Request, queryset: QuerySet[Any], view: Any) -> Any:
        if view.action != "list":
            return queryset
        filters = self.get_filterset_class(view, queryset)
        known = ["cursor", "limit", *(["cluster"] if belongs_to_a_cluster(view.model) else [])]
        refuse_unknown(request.query_params, [*known, *(filters.base_filters if filters else ())])
        return super().filter_queryset(request, queryset, view)


class ByCluster(BaseFilterBackend):
    def filter_queryset(self, request: Request, queryset: QuerySet[Any], view: Any) -> Any:
        if view.action != "list" or not belongs_to_a_cluster(view.model):
            return queryset
        return queryset.filter(cluster__in=view.clusters()).prefetch_related("cluster")

    def get_schema_operation_parameters(self, view: Any) -> list[dict[str, Any]]:
        names = {"type": "array", "items": {"type": "string"}}
        parameter = {"name": "cluster", "in": "query", "description": CLUSTERS.description, "schema": names}
        return [parameter] if belongs_to_a_cluster(view.model) else []


class Resource(Endpoint, mixins.ListModelMixin, mixins.RetrieveModelMixin, viewsets.GenericViewSet[Any]):
    """It has the rows of its model that `portal.visibility` gives the user, as the model's page does."""

    model: type[Model]
    pagination_class: type[CursorPagination] | None = Newest
    filter_backends: tuple[Any, ...] = (Filters, ByCluster)
    lookup_value_regex = ID

    @property
    def is_for_schema(self) -> bool:
        return getattr(self, "swagger_fake_view", False)

    def check_permissions(self, request: Request) -> None:
        super().check_permissions(request)
        if not may_see(self.access, self.model):
            fix = f"that takes the role {visibility_of(self.model).role} for the whole cluster"
            raise NotPermitted(f"{self.access.name} may not see {self.model._meta.verbose_name_plural}", fix)

    def get_queryset(self) -> QuerySet[Any]:
        if self.is_for_schema:
            return self.model._default_manager.none()
        return visible_rows(self.access, self.model)

    def show(self, row: Model, status: int = 200) -> Response:
        """As a later GET would give it."""
        return Response(self.get_serializer(self.get_queryset().get(pk=row.pk)).data, status)


def checked(shape: type[BaseSerializer[Any]], data: Any) -> dict[str, Any]:
    serializer = shape(data=data)
    serializer.is_valid(raise_exception=True)
    return dict(serializer.validated_data)
