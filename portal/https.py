"""The portal behind a proxy that ends TLS."""

from typing import Any

from django.conf import settings
from django.core.checks import CheckMessage
from django.core.checks import Warning as CheckWarning
from django.http import HttpRequest
from django.utils.deprecation import MiddlewareMixin

_PROTOCOL = "HTTP_X_FORWARDED_PROTO"
_ASSUMED = "gatehouse.assumed_protocol"


class SpareDirectRequests(MiddlewareMixin):
    """Only a request that a proxy reports as plain HTTP is redirected to HTTPS.

    A port-forward must work while the ingress is down, and a proxy that reports nothing would loop. Django
    exempts by path alone, so such a request counts as secure until it is past the redirect. Views see its
    real scheme, which the CSRF check and the API's links need.
    """

    def process_request(self, request: HttpRequest) -> None:
        if _PROTOCOL not in request.META:
            request.META[_PROTOCOL] = request.META[_ASSUMED] = "https"

    def process_view(self, request: HttpRequest, *_: Any) -> None:
        if request.META.pop(_ASSUMED, None):
            del request.META[_PROTOCOL]


def check_portal_url(**_: Any) -> list[CheckMessage]:
    """Django's own warnings name settings that an operator cannot reach."""
    if settings.SESSION_COOKIE_SECURE:
        return []
    hint = "Set GATEHOUSE_PORTAL_URL=https://HOST. That turns on secure cookies, HSTS and the redirect."
    return [CheckWarning("The portal's URL is not https.", hint=hint, id="gatehouse.W001")]
