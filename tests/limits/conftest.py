import resource

import psutil
import pytest

from admission.limits import MIB


@pytest.fixture
def capped_memory():
    """A test that takes 768 MiB more than it found meets a MemoryError."""
    before = resource.getrlimit(resource.RLIMIT_AS)
    resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + 768 * MIB, before[1]))
    yield
    resource.setrlimit(resource.RLIMIT_AS, before)
