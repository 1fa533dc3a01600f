from argparse import ArgumentParser
from typing import Any

from django.core.management.base import BaseCommand

from admission.base.wording import count
from portal.cluster_policies.polling import accept_removals
from portal.clusters.models import cluster_named
from portal.people.access import local_access


class Command(BaseCommand):
    help = "Let go of the policies that are held in force although they have gone from the cluster."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--cluster", default="", help="Which one, if there are several.")

    def handle(self, cluster: str, **_: Any) -> str:
        return f"Accepted {count(accept_removals(cluster_named(cluster), by=local_access()), 'removal')}."
