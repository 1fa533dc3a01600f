"""What the portal's own views share."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django import forms
from django.contrib import admin
from django.core.exceptions import PermissionDenied
from django.http import Http404, HttpRequest
from django.template.response import TemplateResponse
from django_ace import AceWidget

from admission.base.errors import Invalid, PolicyError
from portal.people.access import Access, access_of
from portal.people.models import Role
from portal.ui.guarded_admin import GuardedAdmin
from portal.ui.templatetags.wording import without_flags


def page(request: HttpRequest, template: str, title: str, **context: Any) -> TemplateResponse:
    common = admin.site.each_context(request) | {"title": title, "access": access_of(request.user)}
    return TemplateResponse(request, template, common | context)


def require(request: HttpRequest, role: Role) -> Access:
    access = access_of(request.user)
    access.require(role, "open this page")
    return access


def find(model_admin: GuardedAdmin, request: HttpRequest, object_id: str) -> Any:
    """What the user may not see is not found."""
    if not model_admin.has_view_permission(request):
        raise PermissionDenied
    if (found := model_admin.get_object(request, object_id)) is None:
        raise Http404(f"There is no such {model_admin.opts.verbose_name}")
    return found


def posted(request: HttpRequest) -> Any:
    """A form's `data`."""
    return request.POST if request.method == "POST" else None


@contextmanager
def errors_on(form: forms.BaseForm) -> Iterator[None]:
    """Shows what a service refuses on the bound form, which keeps the user's text."""
    try:
        yield
    except (PolicyError, Invalid) as problem:
        for error in problem.errors if isinstance(problem, Invalid) else (problem,):
            form.add_error(None, without_flags(error))


class PlainForm(forms.Form):
    # Several buttons share a form, and the editor hides its textarea, so the server does the checking.
    use_required_attribute = False


def yaml_editor(lines: int) -> forms.Widget:
    widget: forms.Widget = AceWidget(
        mode="yaml",
        width="100%",
        height=f"{lines * 1.25}rem",
        tabsize=2,
        toolbar=False,
        showprintmargin=False,
        behaviours=False,
        useworker=False,
        wordwrap=True,
    )
    return widget
