"""What `serve` runs beside the webhook while it cannot use its database: the registration, and one page."""

import logging
import time
from contextlib import suppress
from datetime import datetime
from functools import partial
from wsgiref.types import StartResponse, WSGIEnvironment

from django import db
from django.utils import timezone
from prometheus_client import CONTENT_TYPE_LATEST

from admission.base.data_folder import DataDir
from admission.base.errors import Invalid
from admission.cluster.api import Api
from admission.cluster.hook_token import new_token
from admission.cluster.identity import check_copy
from admission.engine.release import Release
from admission.registration.configurations import Registrant
from admission.registration.reconcile import UnsafeRegistration, reconcile
from admission.releases.disk_copy import BadCopy, Copy, compile_copy
from admission.spool.drops import write_gap
from admission.spool.record import Gap as SpooledGap
from admission.webhook.scrape import exposition
from portal.base.https import is_from_a_proxy
from portal.clusters.context import ClusterContext
from portal.config import config
from portal.log.ids import to_milliseconds
from portal.log.models import Gap
from portal.processes.ports_and_locks import Address
from portal.processes.retry_loop import on_termination, repeat
from portal.processes.status_port import StatusServer
from portal.processes.supervisor import Child
from portal.registration import lapses
from portal.registration.hook_tokens import LIFETIME
from portal.registration.registering import ca_bundle, remove_predecessors
from portal.store.models import Installation

REPAIR_SECONDS = 10
_DATABASE_DOWN = (
    b"# HELP gatehouse_database_up 1 while the database answers.\n"
    b"# TYPE gatehouse_database_up gauge\ngatehouse_database_up 0.0\n"
)

log = logging.getLogger(__name__)


def installation_of(copy: Copy) -> str:
    """Hooks under the made-up id go when the real one registers."""
    return config.installation.installation_id or copy.origin.installation or "copy"


def with_installation(copy: Copy) -> Copy:
    """A copy may lack the id, which a database that only awaits its migrations can still tell."""
    if copy.origin.installation:
        return copy
    key = ""
    with suppress(db.Error):
        key = Installation.objects.values_list("key", flat=True).first() or ""
    db.connection.close()  # children must not share it
    return copy._replace(origin=copy.origin.model_copy(update={"installation": key}))


def notice_child(data: DataDir, address: Address, text: str) -> Child:
    return Child("notice", partial(_serve_notice, data, address, text))


def _serve_notice(data: DataDir, address: Address, text: str) -> None:
    def application(environ: WSGIEnvironment, start_response: StartResponse) -> list[bytes]:
        path, plain = environ["PATH_INFO"].rstrip("/"), [("Content-Type", "text/plain; charset=utf-8")]
        if path == "/metrics" and not is_from_a_proxy(environ):
            start_response("200 OK", [("Content-Type", CONTENT_TYPE_LATEST)])
            return [exposition(data), _DATABASE_DOWN]
        start_response("200 OK" if path == "/healthz" else "503 Service Unavailable", plain)
        return [b"ok\n" if path == "/healthz" else f"{text}\n".encode()]

    server = StatusServer(address)
    server.set_app(application)
    server.serve_forever(poll_interval=60)


def registrar_child(context: ClusterContext, copy: Copy, intact_at: datetime | None) -> Child:
    """A clean stop has taken the hooks away, and without them the webhook would never be asked."""
    registrar = _Registrar(context, copy, intact_at)

    def run() -> None:
        repeat("Registering", registrar.step, REPAIR_SECONDS, on_termination())
        registrar.write_gaps()

    return Child("registrar", run)


class _Registrar:
    def __init__(self, context: ClusterContext, copy: Copy, intact_at: datetime | None) -> None:
        self._context, self._copy = context, copy
        self._release: Release | None = None
        self._intact_at = intact_at
        self._unwritten: list[SpooledGap] = []
        self._token, self._token_ends = "", 0.0

    def step(self) -> None:
        check_copy(self._context.connection, self._copy.origin.cluster, self._context.move_from)
        installation, roles = installation_of(self._copy), self._context.deployment.roles
        self._release = self._release or self._compile()
        try:
            bundle = ca_bundle(self._context)
            registrant = Registrant(
                installation, self._context.options, bundle, roles=roles, token=self._fresh_token()
            )
            with Api(self._context.connection) as api:
                found = lapses.inspect(api, installation)
                done = reconcile(api, self._release, registrant, self._copy.mark)
                if done.written:
                    remove_predecessors(api, registrant)
        except UnsafeRegistration as error:
            log.error("The registration is not up to date: %s", error)
            return
        since, now = self._intact_at, timezone.now()
        self._intact_at = now
        if since and (done.held or found.missing or found.edited):
            reason = Gap.UNREGISTERED if done.held else Gap.HOOK_DELETED if found.missing else Gap.HOOK_EDITED
            self._unwritten.append(SpooledGap(reason, to_milliseconds(since), to_milliseconds(now), 0, 0))
        self.write_gaps()

    def write_gaps(self) -> None:
        with suppress(OSError):  # on a full disk they wait for room
            while self._unwritten:
                write_gap(self._context.data.spool, self._unwritten[0])
                del self._unwritten[0]

    def _fresh_token(self) -> str:
        """The webhook learns it from the registration. Without one, it would answer every caller."""
        if not self._token or time.monotonic() >= self._token_ends:
            self._token, self._token_ends = new_token(), time.monotonic() + LIFETIME.total_seconds()
        return self._token

    def _compile(self) -> Release:
        """The one that the webhook holds."""
        try:
            return compile_copy(self._copy.content)
        except (BadCopy, Invalid):
            return compile_copy(self._context.data.last_good_copy.read_bytes())
