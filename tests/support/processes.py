"""The processes that a server started, as Linux shows them."""

from contextlib import suppress
from pathlib import Path


def _living():
    """(pid, name, parent) of each process but zombies."""
    for path in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            head, _, tail = path.read_text().rpartition(") ")
            state, parent = tail.split()[:2]
            if state != "Z":
                yield int(path.parent.name), head.partition("(")[2], int(parent)


def children(pid):
    """Each child's name, by its id."""
    return {child: name for child, name, parent in _living() if parent == pid}


def family(pid):
    return {pid}.union(*map(family, children(pid)))


def survivors(pids):
    return pids & {pid for pid, _, _ in _living()}
