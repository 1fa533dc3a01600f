"""What one webhook worker holds: the release in force, the cluster and the spool."""

import logging
import threading
from collections.abc import Callable
from typing import Any

from admission.cluster.connection import Connection
from admission.cluster.live import open_cluster
from admission.datadir import DataDir
from admission.errors import Invalid
from admission.release import Release
from admission.release_copy import BadCopy, Stamp, load_copy, stamp
from admission.spool.writer import SpoolWriter
from admission.webhook import metrics
from admission.webhook.holdings import Holding
from admission.webhook.stopping import stop_marker

WATCH_SECONDS = 0.1

log = logging.getLogger(__name__)


class Replica:
    """A request reads `release` once, so it never meets parts of two."""

    def __init__(self, data: DataDir, connection: Connection) -> None:
        self.release: Release | None = None
        self.stopping = False
        self.data = data
        self._holding = Holding(data)
        self.cluster = open_cluster(connection)
        self.spool = SpoolWriter(data.spool)
        self._copy = data.release_copy
        self._marker = stop_marker(data)
        self._seen: Stamp = None
        self._closed = threading.Event()

    def start(self) -> None:
        """Loads the copy first, if there is one, so that a restarted worker takes no call without it."""
        self.refresh()
        threading.Thread(target=self._watch, name="release", daemon=True).start()

    def close(self) -> None:
        self._closed.set()
        self.spool.close()

    def refresh(self) -> None:
        self.stopping = self._marker.exists()
        if (current := stamp(self._copy)) in (None, self._seen):
            return
        self._seen = current
        try:
            release = load_copy(self._copy, self.release)
            self.cluster.follow(release.reads())
        except Exception as error:
            kept = f"release {self.release.number} stays" if self.release else "no release is"
            crashed = not isinstance(error, OSError | BadCopy | Invalid)
            log.error("%s does not load, and %s in force: %s", self._copy, kept, error, exc_info=crashed)
            metrics.COPY_BROKEN.set(1)
            if isinstance(error, OSError):
                self._seen = None  # a passing fault, such as no free descriptor
            return
        self.release = release
        self._holding.note(release.number)
        metrics.COPY_BROKEN.set(0)
        log.info("Release %d is in force", release.number)

    def _watch(self) -> None:
        while not self._closed.wait(WATCH_SECONDS):
            self.refresh()


def record(append: Callable[..., object], *arguments: Any) -> None:
    """Nothing that the log does may fail a reply."""
    try:
        append(*arguments)
    except Exception as error:
        metrics.LOG_FAILURES.inc()
        log.error("A decision was not logged: %s", type(error).__name__)
