import pytest


@pytest.fixture(scope="module")
def plane(new_control_plane):
    plane = new_control_plane()
    for name in ("shop", "other", "waivers", "kyverno"):
        plane.request("POST", "/api/v1/namespaces", {"metadata": {"name": name}})
    return plane
