from typing import Any

from django.core.management.base import BaseCommand

from admission.base.wording import count
from portal.cluster_policies.polling import accept_removals
from portal.clusters.models import only_cluster
from portal.people.access import local_access


class Command(BaseCommand):
    help = "Let go of the policies that are held in force although they have gone from the cluster."

    def handle(self, **_: Any) -> str:
        return f"Accepted {count(accept_removals(only_cluster(), by=local_access()), 'removal')}."
