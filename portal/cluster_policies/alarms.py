"""What is wrong between Gatehouse and the cluster, for the overview and the metrics alike."""

from typing import NamedTuple

from admission.base.wording import count
from portal.cluster_policies.models import Applied, Progress, Unready
from portal.clusters.models import Cluster
from portal.registration.models import Monitor, Registration

MOST_NAMED = 10


class Alarm(NamedTuple):
    name: str
    part: str
    text: str
    """Empty while all is well."""
    page: str


def alarms(cluster: Cluster) -> list[Alarm]:
    registered = Registration.objects.filter(cluster=cluster).exclude(release=None).exists()
    monitor = Monitor.objects.filter(cluster=cluster).first()
    lost = monitor.cause if registered and monitor and monitor.alarmed else ""
    held = Applied.objects.filter(cluster=cluster, state=Applied.State.HELD)
    causes = "; ".join(sorted(set(held.values_list("message", flat=True))))
    gone = causes and f"The release keeps {count(held.count(), 'document')} that the cluster lost: {causes}."
    trouble = Progress.objects.filter(cluster=cluster).values_list("trouble", flat=True).first() or ""
    page = "admin:following_applied_changelist"
    return [
        Alarm("not_called", "Calls", lost, "admin:registration_monitor_changelist"),
        Alarm("policies_gone", "Policies in the cluster", gone, page),
        Alarm("not_following", "Policies in the cluster", trouble, page),
        Alarm("fails_checks", "Steps held in audit", unready_text(cluster), "admin:store_release_changelist"),
    ]


def unready_text(cluster: Cluster) -> str:
    messages = list(Unready.objects.filter(cluster=cluster).values_list("message", flat=True))
    rest = f"; and {len(messages) - MOST_NAMED} more" if len(messages) > MOST_NAMED else ""
    listed = "; ".join(messages[:MOST_NAMED])
    return listed and f"These fail the checks of publishing, and enforce only once they pass: {listed}{rest}."
