"""Every alarm, for the overview and the metrics alike."""

from portal.cleanup import alarms as cleanup
from portal.cluster_policies import alarms as following
from portal.cluster_policies.alarms import Alarm
from portal.clusters.models import Cluster
from portal.jobs.clock import jump_text
from portal.log import integrity
from portal.registration import lost_releases


def alarms(cluster: Cluster) -> list[Alarm]:
    return [
        Alarm(
            "release_lost",
            "Database",
            lost_releases.alarm_text(cluster),
            "admin:registration_lostrelease_changelist",
        ),
        Alarm("clock_jumped", "Clock", jump_text(), "admin:log_gap_changelist"),
        Alarm("database_damaged", "Database", integrity.alarm_text(cluster), "admin:log_gap_changelist"),
        *following.alarms(cluster),
        *cleanup.alarms(cluster),
    ]
