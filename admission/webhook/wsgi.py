"""The webhook's WSGI entry. Django's handler would cost as much as a whole review, so it is not used."""

from http import HTTPStatus
from wsgiref.types import StartResponse, WSGIEnvironment

from django.http import HttpRequest
from prometheus_client import CONTENT_TYPE_LATEST

from admission.registration import names
from admission.webhook.callers import Callers
from admission.webhook.held_releases import NO_RELEASE, lowest_held
from admission.webhook.load import Load
from admission.webhook.policy_views import CheckPolicyView, DefaultPolicyView, VerifyView
from admission.webhook.reinvocation_views import AnnouncedView, AnnounceView
from admission.webhook.replica import Replica
from admission.webhook.scrape import exposition
from admission.webhook.views import MutateView, Reply, ValidateView, text

_VIEWS = {
    "mutate": MutateView,
    names.ANNOUNCE: AnnounceView,
    names.ANNOUNCED: AnnouncedView,
    "validate": ValidateView,
    names.DEFAULT_POLICY: DefaultPolicyView,
    names.CHECK_POLICY: CheckPolicyView,
    names.VERIFY: VerifyView,
}
_STATUS_LINES = {status.value: f"{status.value} {status.phrase}" for status in HTTPStatus}


class _Call(HttpRequest):
    """Only what the views read. The Host header is not among it, so any name may lead here."""

    def __init__(self, environ: WSGIEnvironment) -> None:
        self.META = environ
        self.method = environ["REQUEST_METHOD"]


class Application:
    def __init__(self, replica: Replica, load: Load, callers: Callers | None, portal_url: str = "") -> None:
        """`callers` is None where TLS lets in nobody but the apiserver."""
        self._callers = callers
        self._replica = replica
        self._load = load
        self._portal_url = portal_url

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> list[bytes]:
        name, _, below = environ["PATH_INFO"][1:].partition("/")
        second, _, rest = below.partition("/")
        if (longer := f"{name}/{second}") in _VIEWS:
            name, below = longer, rest
        if (view := _VIEWS.get(name)) is None:
            reply: object = self._status(environ)
        elif self._callers and not self._callers.admits(below, environ["REMOTE_ADDR"]):
            reply = text(403, "Gatehouse takes reviews only at the paths of its registered hooks")
        else:
            answering = view(replica=self._replica, load=self._load, portal_url=self._portal_url)
            reply = answering.dispatch(_Call(environ))
        assert isinstance(reply, Reply)
        return _send(reply, start_response, close=self._replica.stopping)

    def status_only(self, environ: WSGIEnvironment, start_response: StartResponse) -> list[bytes]:
        """The application of the plain status port, which must never take a review."""
        return _send(self._status(environ), start_response, close=False)

    def _status(self, environ: WSGIEnvironment) -> Reply:
        match environ["PATH_INFO"].rstrip("/"):
            case "/healthz":
                return text(200, "ok")
            case "/readyz":
                return self._readiness()
            case "/metrics":
                return Reply(exposition(self._replica.data), 200, CONTENT_TYPE_LATEST)
        return text(404, "There is no such path on this port")

    def _readiness(self) -> Reply:
        if self._replica.stopping:
            return text(503, "stopping")
        if lowest_held(self._replica.data) == NO_RELEASE:
            return text(503, "no release yet")
        return text(200, "ok")


def _send(reply: Reply, start_response: StartResponse, *, close: bool) -> list[bytes]:
    headers = [("Content-Type", reply.media_type)]
    if close:
        headers.append(("Connection", "close"))  # empties the apiserver's pool with no call lost
    if reply.status_code == 405:
        headers.append(("Allow", "POST"))
    start_response(_STATUS_LINES[reply.status_code], headers)
    return [reply.body]
