"""The OpenAPI description."""

from functools import cache
from typing import Any

from drf_spectacular.generators import SchemaGenerator
from drf_spectacular.openapi import AutoSchema
from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response

from portal.api.base import Endpoint
from portal.api.shapes import ProblemSerializer


class Operation(AutoSchema):
    """Adds the one shape of all refusals."""

    def get_operation(self, *args: Any, **kwargs: Any) -> dict[str, Any] | None:
        if operation := super().get_operation(*args, **kwargs):
            content = {
                "application/json": {"schema": self.resolve_serializer(ProblemSerializer, "response").ref}
            }
            operation["responses"]["4XX"] = {"description": "What is wrong, and the fix.", "content": content}
        return operation


class Schema(Endpoint):
    @extend_schema(exclude=True)
    def get(self, request: Request) -> Response:
        return Response(_description())


@cache
def _description() -> Any:
    return SchemaGenerator().get_schema(public=True)  # type: ignore[no-untyped-call]
