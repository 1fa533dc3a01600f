"""A refusal or a wrong address, inside the portal and with a way on."""

from django.http import HttpRequest, HttpResponse

from portal.people.access import NotPermitted, access_of
from portal.ui.page import page


def forbidden(request: HttpRequest, exception: Exception) -> HttpResponse:
    cause = str(exception) if isinstance(exception, NotPermitted) else "Your role does not allow this"
    return _explain(
        request, 403, "Not allowed", cause, "An administrator can change your role and namespaces."
    )


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    """The same for what is gone and what may not be seen."""
    hint = (
        "It may have been removed, or lie outside your namespaces. A new decision takes a moment to arrive."
    )
    return _explain(request, 404, "Not found", "There is nothing at this address", hint)


def stale_form(request: HttpRequest, reason: str = "") -> HttpResponse:
    hint = (
        "Go back, copy your text, and reload the page. If this keeps happening, allow cookies, "
        "and ask an administrator whether the portal is set up for the address in your browser."
    )
    return _explain(request, 403, "Nothing was saved", f"The form was not accepted: {reason}", hint)


def _explain(request: HttpRequest, status: int, title: str, cause: str, hint: str) -> HttpResponse:
    layout = "portal/base.html" if access_of(request.user).can_view else "portal/outside.html"
    response = page(request, "portal/problem.html", title, layout=layout, cause=cause.rstrip("."), hint=hint)
    response.status_code = status
    return response.render()
