"""The installation's own row."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace

from django.db import transaction

from admission.cluster.connection import Connection
from admission.registration.options import SYSTEM_NAMESPACES, Options
from admission.spool.settings import SkipRule
from portal.clusters.models import Cluster
from portal.config import config
from portal.store.models import Installation


def installation_id() -> str:
    """Made with the database, so that two installations never share one. The chart gives its own."""
    return config.installation.installation_id or current_installation().key


def current_installation() -> Installation:
    """For `approval_required` and `pinned_by`."""
    return Installation.objects.get_or_create(pk=1)[0]


@contextmanager
def writing() -> Iterator[None]:
    """A transaction in which nobody else saves or publishes."""
    with transaction.atomic():
        Installation.objects.select_for_update().get_or_create(pk=1)
        yield


def remember_hosts(connection: Connection) -> None:
    """For commands that are not told: the hosts that this server allows, and what it records."""
    options = config.registration
    known = {
        "allowed_hosts": connection.allowed_hosts,
        "exclusions": options.exclusions,
        "recorded_kinds": options.recorded_kinds,
        "skip_rules": [asdict(rule) for rule in config.skip_rules],
    }
    Installation.objects.update_or_create(pk=1, defaults=known)


def known_exclusions(cluster: Cluster | None = None) -> Options:
    names = Installation.objects.values_list("exclusions", flat=True).first()
    if names is None:
        return config.registration
    return Options(excluded_namespaces=tuple(names), included_namespaces=SYSTEM_NAMESPACES)


def known_recorded_kinds(cluster: Cluster | None = None) -> tuple[str, ...]:
    return tuple(Installation.objects.values_list("recorded_kinds", flat=True).first() or ())


def known_skip_rules(cluster: Cluster | None = None) -> list[SkipRule]:
    rules = Installation.objects.values_list("skip_rules", flat=True).first() or ()
    return [SkipRule(**rule) for rule in rules]


def with_known_hosts(connection: Connection) -> Connection:
    """The connection, with the server's allowed hosts if it has none of its own."""
    hosts = Installation.objects.values_list("allowed_hosts", flat=True).first() or ()
    return replace(connection, allowed_hosts=connection.allowed_hosts or tuple(hosts))
