import pytest

from admission.cluster.api import Api
from admission.cluster.connection import Connection
from admission.registration.removal import lift, remove


@pytest.fixture
def plane(own_plane, api):
    return own_plane


@pytest.fixture
def api(own_plane):
    with Api(Connection(own_plane.kubeconfig)) as api:
        yield api
        lift(api)
        remove(api)
