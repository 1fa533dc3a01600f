from argparse import ArgumentParser
from typing import Any

from django.core.management.base import BaseCommand

from portal.config import config
from portal.people.access import local_access
from portal.store.holds import resume
from portal.store.installation import with_known_hosts
from portal.store.lowered_modes import held_back


class Command(BaseCommand):
    help = "End a pin and every lowered mode, and publish what imports brought meanwhile."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--discard", action="store_true", help="Leave what they brought as drafts.")

    def handle(self, discard: bool, **_: Any) -> str:
        connection = with_known_hosts(config.connection)
        release = resume(connection, by=local_access(), discard=discard)
        if release is None:
            return "Nothing is held."
        if waiting := ", ".join(held_back(release.lowered)):
            return f"Published release {release.number}. In audit until a worker's checks pass: {waiting}."
        return f"Nothing is held. Published release {release.number}."
