import pytest
from django.contrib.auth.models import User
from django.test import Client

from portal.people.access import local_access
from portal.people.users import save_user


@pytest.fixture
def login(db):
    """`login(name, role, *namespaces)` gives that user's client."""

    def make(name, role, *namespaces):
        client = Client()
        client.force_login(save_user(User(username=name), role, namespaces, by=local_access()))
        return client

    return make


@pytest.fixture
def author(login):
    return login("author", "author")
