"""Which release each worker holds, where any process on the data folder can read it.

A worker keeps its file locked, so the file of a dead one is known as such even from another container.
The number is in the file's length, which takes no block, so a worker also starts on a full disk.
"""

import fcntl
import os
from contextlib import suppress

from admission.base.data_folder import DataDir

NO_RELEASE = -1


class Holding:
    def __init__(self, data: DataDir) -> None:
        data.workers.mkdir(parents=True, exist_ok=True)
        self._descriptor = os.open(data.workers / f"{os.getpid()}.release", os.O_WRONLY | os.O_CREAT, 0o600)
        self.note(NO_RELEASE)
        fcntl.flock(self._descriptor, fcntl.LOCK_EX)

    def note(self, number: int) -> None:
        os.ftruncate(self._descriptor, number - NO_RELEASE)


def lowest_held(data: DataDir) -> int | None:
    """None if no worker is running."""
    numbers = []
    for path in data.workers.glob("*.release"):
        with suppress(FileNotFoundError), path.open() as file:
            try:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                numbers.append(os.fstat(file.fileno()).st_size + NO_RELEASE)
    return min(numbers, default=None)
