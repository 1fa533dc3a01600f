import pytest

from tests.portal.many_clusters.rig import fill_fleet


@pytest.fixture(autouse=True)
def _no_static_files(settings):
    """Or each new client would list them all."""
    settings.MIDDLEWARE = [name for name in settings.MIDDLEWARE if "whitenoise" not in name]


@pytest.fixture
def fleet(db):
    return fill_fleet()
