"""What a replica says of itself, and the notes that it keeps for those that could not say it."""

import hashlib
import socket
import threading
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from pydantic import ValidationError

from admission.base.data_folder import DataDir
from admission.releases.disk_copy import replace_file
from admission.spool import segments
from admission.spool.record import id_time
from portal.clusters.agents.messages import MAX_NOTES, ReplicaNote, ReplicaState


def replica_name(data: DataDir) -> str:
    return f"{socket.gethostname()}:{data.root}"[-253:]


def state_of(data: DataDir, release: int, *, has_ended: bool = False) -> ReplicaState:
    names = [name for name in segments.names_in(data.spool) if not name.endswith(segments.DROPS)]
    return ReplicaState(
        release=max(0, release),
        waiting=sum(segments.count_of(Path(name)) or 1 for name in names),
        waiting_since=datetime.fromtimestamp(id_time(names[0]) / 1000, UTC) if names else None,
        stopped=has_ended and not names,
    )


class Notes:
    """The latest about each other replica, on disk. Safe for many threads."""

    def __init__(self, data: DataDir) -> None:
        self._folder = data.root / "replica-notes"
        self._lock = threading.Lock()

    def all(self) -> tuple[ReplicaNote, ...]:
        return tuple(filter(None, map(_read, sorted(self._folder.glob("*.json")))))

    def some(self) -> tuple[ReplicaNote, ...]:
        """As many as a report holds."""
        return self.all()[:MAX_NOTES]

    def keep(self, notes: Iterable[ReplicaNote]) -> None:
        with self._lock:
            self._folder.mkdir(exist_ok=True)
            for note in notes:
                if (kept := _read(path := self._path(note))) is None or kept.seen_at <= note.seen_at:
                    replace_file(path, note.model_dump_json().encode())

    def forget(self, delivered: Iterable[ReplicaNote]) -> None:
        with self._lock:
            for note in delivered:
                if _read(path := self._path(note)) == note:
                    path.unlink()

    def _path(self, note: ReplicaNote) -> Path:
        return self._folder / f"{hashlib.sha256(note.name.encode()).hexdigest()[:32]}.json"


def _read(path: Path) -> ReplicaNote | None:
    with suppress(OSError, ValidationError):
        return ReplicaNote.model_validate_json(path.read_bytes())
    return None
