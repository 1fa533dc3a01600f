from argparse import ArgumentParser
from typing import Any

from django.contrib.auth.models import User
from django.core.management.base import BaseCommand

from portal.people.access import local_access
from portal.people.models import Role
from portal.people.users import save_user, split_namespaces


class Command(BaseCommand):
    help = "Add a user, or set one's role and namespaces. `changepassword` sets the password."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("username")
        parser.add_argument("role", choices=Role.values)
        parser.add_argument("namespaces", nargs="*", help="None means the whole cluster.")

    def handle(self, username: str, role: str, namespaces: list[str], **_: Any) -> str:
        user = User.objects.filter(username=username).first() or User(username=username)
        namespaces = split_namespaces(" ".join(namespaces))
        save_user(user, role, namespaces, by=local_access())
        return f"{username}: {role} in {', '.join(namespaces) or 'the whole cluster'}."
