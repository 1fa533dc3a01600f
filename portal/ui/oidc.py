"""Logging in through an OpenID Connect provider, whose groups set the role at each login."""

import hashlib
import logging
import re
from typing import Any, NoReturn

import requests
from allauth.core.exceptions import ImmediateHttpResponse
from allauth.socialaccount.adapter import DefaultSocialAccountAdapter
from allauth.socialaccount.providers.openid_connect import views
from django.conf import settings
from django.contrib import messages
from django.contrib.auth.models import User
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import path
from django.views.decorators.http import require_POST

from portal.people.access import Access
from portal.people.groups import grant_for
from portal.people.models import Role
from portal.people.users import namesake_of, save_user

log = logging.getLogger(__name__)

PROVIDER = Access("the identity provider", Role.ADMINISTRATOR)
FAILED = "The login at the identity provider did not succeed. Try again; the portal's log has the cause."


class Adapter(DefaultSocialAccountAdapter):  # type: ignore[misc]
    def pre_social_login(self, request: HttpRequest, sociallogin: Any) -> None:
        """A person is known by the provider's subject alone, so a name or an email takes over no account."""
        sociallogin.state["process"] = "login"
        data = sociallogin.account.extra_data
        claims = data.get("id_token", {}) | data.get("userinfo", {})
        groups = claims.get(settings.OIDC_GROUPS_CLAIM) or []
        grant = grant_for([groups] if isinstance(groups, str) else groups)
        if sociallogin.is_existing:
            save_user(sociallogin.user, *grant, by=PROVIDER)
        elif grant.role:
            with transaction.atomic():
                user = User(username=_free_name(claims))
                sociallogin.user = save_user(user, *grant, by=PROVIDER)
                sociallogin.save(request, connect=True)
        if not grant.role:
            _turn_away(request, "None of your groups has a role here. Ask an administrator.")
        if not sociallogin.user.is_active:
            _turn_away(request, "Your account is switched off. Ask an administrator.")

    def on_authentication_error(
        self, request: HttpRequest, provider: Any, error: Any = None, exception: Any = None, **_: Any
    ) -> None:
        log.warning("An OIDC login failed: %r", exception or error)
        _turn_away(request, FAILED)


@require_POST
def _login(request: HttpRequest, provider_id: str) -> HttpResponse:
    try:
        response: HttpResponse = views.login(request, provider_id)
    except requests.RequestException as error:
        log.warning("The identity provider gave no answer: %s", error)
        _turn_away(request, FAILED)
    return response


def _free_name(claims: dict[str, Any]) -> str:
    wanted = str(claims.get("preferred_username") or claims.get("email") or claims["sub"])
    name = re.sub(r"[^\w.@+-]", "-", User.normalize_username(wanted))[:140]
    if namesake_of(name):
        return f"{name}-{hashlib.sha256(str(claims['sub']).encode()).hexdigest()[:8]}"
    return name


def _turn_away(request: HttpRequest, why: str) -> NoReturn:
    messages.error(request, why)
    raise ImmediateHttpResponse(redirect("admin:login"))


# Only these two of allauth's routes: the others sign up, reset passwords and connect accounts.
urlpatterns = [
    path("<slug:provider_id>/login/", _login, name="openid_connect_login"),
    path("<slug:provider_id>/login/callback/", views.callback, name="openid_connect_callback"),
]
