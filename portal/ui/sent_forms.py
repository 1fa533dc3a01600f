"""A form that is sent twice, by a double click or a reload, acts once.

`forms.js` gives each form an id of its own. The same id with the same fields is the same sending.
"""

import hashlib
import time
from collections.abc import Callable
from datetime import timedelta

from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.utils import timezone

from portal.people.models import SentForm

FORM_ID = "form-id"
LONGEST_REQUEST = timedelta(minutes=1)
"""After this, the process that took the first sending is held to have died."""

View = Callable[[HttpRequest], HttpResponse]


def act_once(get_response: View) -> View:
    """A view has acted if it redirects. One that acts and shows a page sets `Content-Location`."""

    def middleware(request: HttpRequest) -> HttpResponse:
        is_form = request.method == "POST" and request.path.startswith("/admin/") and FORM_ID in request.POST
        if not (is_form and request.user.is_authenticated):
            return get_response(request)
        sent = _claim(_digest(request))
        if sent.led_to:
            messages.info(request, "That form was sent twice. It counted once.")
            return HttpResponseRedirect(sent.led_to)
        response = get_response(request)
        if led_to := response.get("Location") or response.get("Content-Location"):
            SentForm.objects.filter(pk=sent.pk).update(led_to=led_to)
        else:
            sent.delete()
        return response

    return middleware


def _claim(digest: str) -> SentForm:
    """A new row, or that of an earlier sending that has acted. It waits for one that is under way."""
    forgotten = timezone.now() - timedelta(seconds=settings.SESSION_COOKIE_AGE)
    SentForm.objects.filter(at__lt=forgotten).delete()
    while True:
        sent, is_first = SentForm.objects.get_or_create(digest=digest)
        if is_first or sent.led_to:
            return sent
        if abs(timezone.now() - sent.at) > LONGEST_REQUEST:
            SentForm.objects.filter(pk=digest, at=sent.at, led_to="").delete()
        time.sleep(0.1)


def _digest(request: HttpRequest) -> str:
    """It takes in the secret key, so that it tells nothing of a password among the fields."""
    # A page renews its CSRF token just before each sending.
    fields = [pair for pair in request.POST.lists() if pair[0] != "csrfmiddlewaretoken"]
    files = [(file.name, file.size) for _, files in request.FILES.lists() for file in files]
    sending = (settings.SECRET_KEY, request.session.session_key, request.get_full_path(), fields, files)
    return hashlib.sha256(ascii(sending).encode()).hexdigest()
