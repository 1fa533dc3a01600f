"""A plain port for probes and metrics."""

from functools import partial
from socketserver import ThreadingMixIn
from wsgiref.simple_server import WSGIRequestHandler, WSGIServer
from wsgiref.types import StartResponse, WSGIEnvironment

from portal.processes.ports_and_locks import Address
from portal.processes.supervisor import Child


class _QuietHandler(WSGIRequestHandler):
    timeout = 10

    def log_message(self, *_: object) -> None:
        """Probes come every few seconds."""


class StatusServer(ThreadingMixIn, WSGIServer):
    daemon_threads = True
    request_queue_size = 64

    def __init__(self, address: Address) -> None:
        self.address_family = address.family
        super().__init__((address.host, address.port), _QuietHandler)

    def handle_error(self, *_: object) -> None:
        """A prober that hangs up is no news."""


def status_children(address: Address | None) -> list[Child]:
    """For a relay or a worker, which have no port of their own. It answers as the portal does."""
    return [Child("status", partial(_serve, address))] if address else []


def _serve(address: Address) -> None:
    from django.core.handlers.wsgi import WSGIRequest
    from django.db import connection
    from django.http import HttpResponseNotFound

    from portal.processes.portal_probes import probes

    view = probes(lambda _: HttpResponseNotFound())

    def application(environ: WSGIEnvironment, start_response: StartResponse) -> list[bytes]:
        try:
            response = view(WSGIRequest(environ))
        finally:
            connection.close()  # each call has a thread, and so a connection, of its own
        start_response(f"{response.status_code} {response.reason_phrase}", list(response.items()))
        return list(response)

    server = StatusServer(address)
    server.set_app(application)
    server.serve_forever(poll_interval=60)
