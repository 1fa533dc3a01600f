"""Find and signal the processes of a server that a test started."""

import os
from contextlib import suppress
from pathlib import Path


def family(pid, role=""):
    """The process and its descendants; with a role, only the child of that name and its own."""
    with suppress(FileNotFoundError, ProcessLookupError):
        found = not role or Path(f"/proc/{pid}/comm").read_text().startswith(role)
        children = [
            int(child)
            for path in Path(f"/proc/{pid}/task").glob("*/children")
            for child in path.read_text().split()
        ]
        return [pid] * found + [other for child in children for other in family(child, "" if found else role)]
    return []


def signal_all(pids, number):
    for pid in pids:
        with suppress(ProcessLookupError):
            os.kill(pid, number)
    return pids
