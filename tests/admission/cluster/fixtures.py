import secrets

import pytest


@pytest.fixture
def create(control_plane):
    def make(path, name, **fields):
        body = fields | {"metadata": {"name": name, **fields.get("metadata", {})}}
        reply = control_plane.request("POST", path, body)
        assert reply.status == 201, reply.body
        return reply.body

    return make


@pytest.fixture
def space(create):
    """A new namespace's name."""
    return create("/api/v1/namespaces", f"cluster-{secrets.token_hex(4)}")["metadata"]["name"]
