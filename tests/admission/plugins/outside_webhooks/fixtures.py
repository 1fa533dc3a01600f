from contextlib import closing

import pytest

from admission.cluster.connection import Connection
from admission.cluster.live import open_cluster
from tests.admission.plugins.outside_webhooks.hook_server import hook_server


@pytest.fixture(scope="module")
def hooks(tmp_path_factory):
    with hook_server(tmp_path_factory.mktemp("hooks")) as server:
        yield server


@pytest.fixture
def outside(hooks):
    """What a process reaches when the hooks' host is allowed."""
    with closing(open_cluster(Connection(allowed_hosts=(hooks.place,)))) as cluster:
        yield cluster
