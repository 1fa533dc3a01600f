"""The installation's own row."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.db import transaction

from portal.config import config
from portal.store.models import Installation


def installation_id() -> str:
    """Made with the database, so that two installations never share one. The chart gives its own."""
    return config.installation.installation_id or current_installation().key


def current_installation() -> Installation:
    return Installation.objects.get_or_create(pk=1)[0]


@contextmanager
def writing() -> Iterator[None]:
    """A transaction in which nobody else saves or publishes."""
    with transaction.atomic():
        Installation.objects.select_for_update().get_or_create(pk=1)
        yield
