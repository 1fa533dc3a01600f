import pytest

from tests.portal.api.rig import Caller


@pytest.fixture(autouse=True)
def _no_static_files(settings):
    """Or each new client would list them all."""
    settings.MIDDLEWARE = [name for name in settings.MIDDLEWARE if "whitenoise" not in name]


@pytest.fixture
def caller(db):
    """`caller(name, role, *namespaces, **token)` is a new user with a token."""
    return Caller


@pytest.fixture
def author(caller):
    return caller("author", "author")


@pytest.fixture
def admin(caller):
    return caller("admin", "administrator")
