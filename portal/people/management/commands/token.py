from argparse import ArgumentParser
from typing import Any

from django.core.management.base import BaseCommand

from portal.people.access import local_access
from portal.people.tokens import DEFAULT_DAYS, make_token
from portal.people.users import user_named


class Command(BaseCommand):
    help = "Make an API token and print it. It cannot be shown again."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("username")
        parser.add_argument("--name", default="command line", help="What it is for.")
        parser.add_argument("--days", type=int, default=DEFAULT_DAYS, help="Until it expires.")
        parser.add_argument("--source", default="", help="What it writes belongs to this source.")
        parser.add_argument("--reviewed", action="store_true", help="That source needs no approval.")

    def handle(self, username: str, name: str, days: int, source: str, reviewed: bool, **_: Any) -> str:
        user = user_named(username)
        return make_token(user, name, by=local_access(), days=days, source=source, reviewed=reviewed)[1]
