"""Every refusal has one shape: a list of errors, each with its place, cause and fix."""

from collections.abc import Iterator
from typing import Any

from django.core.exceptions import ValidationError as FormError
from django.http import Http404
from rest_framework import exceptions, views
from rest_framework.response import Response

from admission.base.errors import Invalid, PolicyError
from admission.values import JsonObject, Path
from portal.people.access import NotPermitted
from portal.store.editing import Conflict

_FIXES = {
    exceptions.NotAuthenticated: "send the header `Authorization: Bearer TOKEN`",
    exceptions.UnsupportedMediaType: "set Content-Type to application/json, or application/yaml for a policy",
}
_WHOLE_BODY = ("non_field_errors", "__all__")


class Stale(Invalid):
    """What the caller looked at has changed since."""

    def __init__(self, cause: str, fix: str) -> None:
        super().__init__([PolicyError(cause, fix=fix)])


def reply_to(problem: Exception, context: dict[str, Any]) -> Response | None:
    """DRF's exception handler. None leaves it a crash."""
    if isinstance(problem, Invalid | PolicyError):
        errors = problem.errors if isinstance(problem, Invalid) else (problem,)
        status = (
            403
            if isinstance(problem, NotPermitted)
            else 409
            if isinstance(problem, Conflict | Stale)
            else 400
        )
        return Response({"errors": [fields_of(error) for error in errors]}, status)
    if isinstance(problem, Http404):
        problem = exceptions.NotFound("there is no such thing, or it is outside your namespaces")
    if (response := views.exception_handler(problem, context)) is None:
        return None
    if isinstance(problem, exceptions.ValidationError):
        found = list(_by_field(problem.detail))
    else:
        found = [PolicyError(str(response.data["detail"]), fix=_FIXES.get(type(problem), ""))]
    response.data = {"errors": [fields_of(error) for error in found]}
    return response


def fields_of(error: PolicyError) -> JsonObject:
    where = {"place": error.place, "line": error.line or None, "path": list(error.path)}
    return where | {"cause": error.cause, "fix": error.fix, "message": str(error)}


def require_valid(form: Any) -> None:
    """For the forms of the pages."""
    if not form.is_valid():
        raise exceptions.ValidationError(FormError(form.errors.as_data()).message_dict)


def _by_field(detail: Any, path: Path = ()) -> Iterator[PolicyError]:
    if isinstance(detail, dict):
        for key, inner in detail.items():
            yield from _by_field(inner, path if key in _WHOLE_BODY else (*path, key))
    elif isinstance(detail, list):
        for index, inner in enumerate(detail):
            yield from _by_field(inner, path if isinstance(inner, str) else (*path, index))
    else:
        yield PolicyError(str(detail), path=path)
