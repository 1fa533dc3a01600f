"""Keep a worker's threads on one core.

They take turns with the interpreter. Left alone, the kernel wakes each on another core, where the caches
are cold, and a review takes half as much CPU again.
"""

import fcntl
import os
from contextlib import suppress

from admission.base.data_folder import DataDir


def take_a_core(data: DataDir, workers: int) -> None:
    """Call before any thread starts. With more cores than workers, the kernel knows better which are idle."""
    cores = sorted(os.sched_getaffinity(0))
    if len(cores) != workers:
        return
    data.workers.mkdir(parents=True, exist_ok=True)
    for core in cores:
        # It stays open, and so locked, until the worker ends. Its successor then finds this core free.
        claim = os.open(data.workers / f"{core}.core", os.O_WRONLY | os.O_CREAT, 0o600)
        with suppress(OSError):
            fcntl.flock(claim, fcntl.LOCK_EX | fcntl.LOCK_NB)
            os.sched_setaffinity(0, {core})
            return
        os.close(claim)
