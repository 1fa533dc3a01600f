"""The portal behind a proxy that ends TLS."""

from collections.abc import Mapping
from typing import Any

from django.conf import settings
from django.core.checks import CheckMessage
from django.core.checks import Warning as CheckWarning
from django.http import HttpRequest, HttpResponse
from django.http.request import split_domain_port
from django.utils.deprecation import MiddlewareMixin

_PROTOCOL = "HTTP_X_FORWARDED_PROTO"
_ASSUMED = "gatehouse.assumed_protocol"


class SpareDirectRequests(MiddlewareMixin):
    """Only a request that a proxy reports as plain HTTP is redirected to HTTPS.

    A port-forward must work while the ingress is down, and a proxy that reports nothing would loop. Django
    exempts by path alone, so such a request counts as secure until it is past the redirect. Views see its
    real scheme, which the CSRF check and the API's links need.

    Plain HTTP to loopback crosses no network, so it is never redirected, and gets cookies that it can return.
    """

    def process_request(self, request: HttpRequest) -> None:
        if _PROTOCOL not in request.META or _is_plain_loopback(request):
            request.META[_PROTOCOL] = request.META[_ASSUMED] = "https"

    def process_view(self, request: HttpRequest, *_: Any) -> None:
        if request.META.pop(_ASSUMED, None):
            del request.META[_PROTOCOL]

    def process_response(self, request: HttpRequest, response: HttpResponse) -> HttpResponse:
        if _is_plain_loopback(request):
            for cookie in response.cookies.values():
                cookie["secure"] = False
        return response


def _is_plain_loopback(request: HttpRequest) -> bool:
    host, _ = split_domain_port(request.headers.get("Host", ""))
    # By default nginx sends its upstream's address as the host, and no protocol. A login has an Origin.
    told = (request.META.get(_PROTOCOL, ""), request.headers.get("Origin", ""))
    return host in settings.LOOPBACK_HOSTS and not any(text.startswith("https") for text in told)


def check_portal_url(**_: Any) -> list[CheckMessage]:
    """Django's own warnings name settings that an operator cannot reach."""
    if settings.SESSION_COOKIE_SECURE:
        return []
    hint = (
        "Set GATEHOUSE_PORTAL_URL=https://HOST, which is portal.url in the chart. "
        "That turns on secure cookies, HSTS and the redirect; a port-forward still works."
    )
    return [CheckWarning("The portal's URL is not https.", hint=hint, id="gatehouse.W001")]


def is_from_a_proxy(environ: Mapping[str, object]) -> bool:
    return any(name in environ for name in ("HTTP_FORWARDED", "HTTP_X_FORWARDED_FOR", "HTTP_X_REAL_IP"))
