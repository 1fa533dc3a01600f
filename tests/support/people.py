"""Users and their access, for tests of the services and the pages."""

from django.contrib.auth.models import User

from portal.people.access import access_of, local_access
from portal.people.users import save_user

PASSWORD = "a long enough password"


def user(name, role, *namespaces):
    return save_user(User(username=name), role, namespaces, by=local_access(), new_password=PASSWORD)


def person(name, role, *namespaces):
    return access_of(user(name, role, *namespaces))
