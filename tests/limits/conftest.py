"""Every test here runs under a cap on memory and on time."""

import resource
import threading
from pathlib import Path

import psutil
import pytest

from admission.base.limits import MIB
from tests.admission.plugins.outside_webhooks.fixtures import hooks, outside  # noqa: F401
from tests.portal.log.fixtures import log, new_log  # noqa: F401


def pytest_collection_modifyitems(items):
    for item in items:
        if item.path.parent == Path(__file__).parent:
            item.add_marker(pytest.mark.timeout(120))


@pytest.fixture(autouse=True)
def _capped_memory():
    """A test that takes 1 GiB more than it found meets a MemoryError."""
    before = resource.getrlimit(resource.RLIMIT_DATA)
    resource.setrlimit(resource.RLIMIT_DATA, (psutil.Process().memory_info().data + 1024 * MIB, before[1]))
    stack = threading.stack_size(MIB)  # the cap counts a stack whole, however little of it is used
    yield
    threading.stack_size(stack)
    resource.setrlimit(resource.RLIMIT_DATA, before)


class Clock:
    now = slept = 0.0

    def __init__(self, monkeypatch):
        self._monkeypatch = monkeypatch

    def drive(self, *modules):
        for module in modules:
            self._monkeypatch.setattr(module, "time", self)

    def monotonic(self):
        return self.now

    def sleep(self, seconds):
        self.now += seconds
        self.slept += seconds


@pytest.fixture
def clock(monkeypatch):
    """It stands still. `clock.drive(module)` puts it in the place of that module's `time`."""
    return Clock(monkeypatch)
