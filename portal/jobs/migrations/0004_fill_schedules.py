from typing import Any

from django.db import migrations
from django.db.models import Max


def note_last_runs(apps: Any, _editor: Any) -> None:
    """So that an upgrade starts no job before its time."""
    jobs, schedules = apps.get_model("jobs", "Job").objects, apps.get_model("jobs", "JobSchedule").objects
    ended = jobs.filter(state__in=("done", "failed"), name__in=jobs.filter(periodic=True).values("name"))
    for job in jobs.filter(pk__in=ended.order_by().values("name").annotate(last=Max("id")).values("last")):
        last_run = {"last_run_at": job.created_at, "failed": job.state == "failed"}
        schedules.get_or_create(last_run, cluster_id=job.cluster_id, name=job.name)


class Migration(migrations.Migration):
    dependencies = [("jobs", "0003_cluster")]

    operations = [migrations.RunPython(note_last_runs, migrations.RunPython.noop)]
