"""Logging in with a password."""

from ipaddress import ip_address

from django.conf import settings
from django.contrib import admin
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.middleware.csrf import get_token
from django.shortcuts import render
from unfold.forms import AuthenticationForm

from portal.people.access import access_of


class LoginForm(AuthenticationForm):  # type: ignore[misc]
    error_messages = AuthenticationForm.error_messages | {
        "invalid_login": "The username or the password is wrong, or the user is switched off or has no role."
    }


def client_address(request: HttpRequest) -> str | None:
    """Each trusted proxy appends its peer to X-Forwarded-For. The client wrote what lies further left."""
    hops = [*request.headers.get("X-Forwarded-For", "").split(","), request.META.get("REMOTE_ADDR", "")]
    try:
        return str(ip_address(hops[-1 - settings.PROXY_COUNT].strip()))
    except (IndexError, ValueError):
        return None  # such logins share one count for each user


def login(request: HttpRequest) -> HttpResponse:
    return admin.site.login(request, {"provider": settings.OIDC_ISSUER and settings.OIDC_NAME})


def session(request: HttpRequest) -> HttpResponse:
    """Asked before typed text is sent. Each login makes a new CSRF token, which an open form lacks."""
    return HttpResponse(get_token(request), "text/plain")


def locked_out(request: HttpRequest, *_: object) -> HttpResponse:
    minutes = int(settings.AXES_COOLOFF_TIME.total_seconds() // 60)
    context = admin.site.each_context(request) | {"title": "Locked out", "minutes": minutes}
    return render(request, "people/locked_out.html", context, status=429)


def change_password(request: HttpRequest) -> HttpResponseBase:
    request.user.changed_by = access_of(request.user)  # type: ignore[union-attr]
    return admin.site.password_change(request)
