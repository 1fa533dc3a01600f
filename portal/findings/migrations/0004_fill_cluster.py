from typing import Any

from django.db import migrations

from portal.clusters.models import FIRST_ID


def keep_last_scan(apps: Any, _editor: Any) -> None:
    if scan := apps.get_model("jobs", "Job").objects.filter(name="scan", state="done").order_by("id").last():
        apps.get_model("findings", "LastScan").objects.create(
            cluster_id=scan.cluster_id, finished_at=scan.finished_at, result=scan.result
        )


class Migration(migrations.Migration):
    dependencies = [("findings", "0003_cluster"), ("jobs", "0003_cluster")]

    operations = [
        # An object's id starts with its cluster's, since two clusters may hold objects of one name.
        migrations.RunSQL(
            [
                f"UPDATE findings_subject SET id = '{FIRST_ID}:' || id",
                f"UPDATE findings_finding SET subject_id = '{FIRST_ID}:' || subject_id",
            ],
            [
                "UPDATE findings_subject SET id = substr(id, 3)",
                "UPDATE findings_finding SET subject_id = substr(subject_id, 3)",
            ],
        ),
        migrations.RunPython(keep_last_scan, migrations.RunPython.noop),
    ]
