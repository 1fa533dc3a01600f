"""The webhook's link to the database and the broker: releases come in, and decisions go out."""

import logging
import socket
import threading
from functools import partial

from admission.datadir import DataDir
from admission.release_copy import Stamp, stamp, write_copy
from admission.webhook.holdings import lowest_held
from portal.log.shipping import Shipper
from portal.processes.repeating import on_termination, repeat
from portal.processes.supervisor import Child
from portal.registration.replicas import Reporter
from portal.store.models import Release
from portal.store.releases import release_documents

POLL_SECONDS = 0.2
HANDOVER_SECONDS = 8

log = logging.getLogger(__name__)


class Follower:
    """Keeps the release copy equal to the newest release, and restores it if it is deleted or edited."""

    def __init__(self, data: DataDir) -> None:
        self._copy = data.release_copy
        self._written: tuple[object, Stamp] | None = None

    def step(self) -> None:
        # After a restore from a backup, a number can come to stand for other contents.
        newest = Release.objects.values_list("number", "created_at").first() or (0, None)
        if (newest, stamp(self._copy)) != self._written:
            write_copy(self._copy, newest[0], release_documents(newest[0]))
            self._written = newest, stamp(self._copy)


def relay_child(data: DataDir) -> Child:
    return Child("relay", partial(_run, data), grace=HANDOVER_SECONDS + 2)


def _run(data: DataDir) -> None:
    stopped = on_termination()
    follower, reporter = Follower(data), Reporter(f"{socket.gethostname()}:{data.root}")

    def follow() -> None:
        follower.step()
        if (held := lowest_held(data)) is not None:
            reporter.report(held)

    # A thread each, so that a broker that hangs holds up no release.
    arguments = ("Following the releases", follow, POLL_SECONDS, stopped)
    threading.Thread(target=repeat, args=arguments, name="releases", daemon=True).start()
    shipper = Shipper(data.spool)
    repeat("Shipping the spool", shipper.step, POLL_SECONDS, stopped)
    if not shipper.drain(HANDOVER_SECONDS):
        log.warning("Some decisions stay in %s until a relay next runs on it", data.spool)
