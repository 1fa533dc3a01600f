from argparse import ArgumentParser
from typing import Any

from django.core.management.base import BaseCommand

from portal.people.access import local_access
from portal.people.users import unlock, user_named


class Command(BaseCommand):
    help = "Let a user log in again after failed logins."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("username")

    def handle(self, username: str, **_: Any) -> str:
        unlock(user_named(username).username, by=local_access())
        return f"{username} can try to log in again."
