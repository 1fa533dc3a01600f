from argparse import ArgumentParser
from typing import Any

from django.core.management.base import BaseCommand

from portal.clusters.context import context_of
from portal.clusters.models import cluster_named
from portal.people.access import local_access
from portal.store.holds import resume
from portal.store.server_flags import with_known_hosts


class Command(BaseCommand):
    help = "End a pin and every lowered mode, and publish what imports brought meanwhile."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--discard", action="store_true", help="Leave what they brought as drafts.")
        parser.add_argument("--cluster", default="", help="Whose holds, if there are several clusters.")

    def handle(self, discard: bool, cluster: str, **_: Any) -> str:
        context = with_known_hosts(context_of(cluster_named(cluster)))
        release = resume(context, by=local_access(), discard=discard)
        if release is None:
            return "Nothing is held."
        if waiting := ", ".join(release.held_back):
            return f"Published release {release.number}. In audit until a worker's checks pass: {waiting}."
        return f"Nothing is held. Published release {release.number}."
