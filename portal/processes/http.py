"""Serve a WSGI application with granian."""

import multiprocessing
from collections.abc import Callable
from typing import Any
from wsgiref.types import WSGIApplication

from granian import Granian
from granian.constants import Interfaces
from granian.http import HTTP1Settings
from granian.log import LogLevels

from portal.base.process_logging import logging_config
from portal.processes.ports_and_locks import Address

CONNECTIONS_PER_WORKER = 1024
"""Idle connections count too, so this lies far above what the apiservers keep open."""
IDLE_SECONDS = 120
"""The apiserver closes its own after 90 s. Closing first could cut a call that starts at that instant."""


def serve_wsgi(load: Callable[[], WSGIApplication], address: Address, **options: Any) -> None:
    """Returns after SIGTERM, once the calls in flight are answered. Each worker calls `load` to start."""
    multiprocessing.set_start_method("fork", force=True)
    Granian(
        "gatehouse",
        address=address.host,
        port=address.port,
        interface=Interfaces.WSGI,
        websockets=False,
        backpressure=CONNECTIONS_PER_WORKER,
        http1_settings=HTTP1Settings(header_read_timeout=IDLE_SECONDS * 1000),
        respawn_failed_workers=True,
        log_level=LogLevels.error,
        log_dictconfig=logging_config(),
        **options,
    ).serve(target_loader=load, wrap_loader=False)
