import django.db.models.deletion
from django.db import migrations, models

from portal.clusters.models import FIRST_ID


class Migration(migrations.Migration):
    dependencies = [
        ("clusters", "0001_initial"),
        ("jobs", "0002_clock"),
    ]

    operations = [
        migrations.CreateModel(
            name="JobSchedule",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=64)),
                ("due_at", models.DateTimeField(null=True)),
                ("looked_at", models.DateTimeField(null=True)),
                ("wakes", models.PositiveIntegerField(default=0)),
                ("last_run_at", models.DateTimeField(null=True)),
                ("failed", models.BooleanField(default=False)),
                ("state", models.JSONField(default=dict)),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.RemoveIndex(
            model_name="job",
            name="jobs_job_name_a829cf_idx",
        ),
        migrations.AddField(
            model_name="job",
            name="cluster",
            field=models.ForeignKey(
                db_index=False,
                default=FIRST_ID,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="clusters.cluster",
            ),
            preserve_default=False,
        ),
        migrations.AddIndex(
            model_name="job",
            index=models.Index(fields=["cluster", "name", "-id"], name="jobs_job_cluster_26d2f1_idx"),
        ),
        migrations.AddField(
            model_name="jobschedule",
            name="cluster",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="+",
                to="clusters.cluster",
            ),
        ),
        migrations.AddConstraint(
            model_name="jobschedule",
            constraint=models.UniqueConstraint(fields=("cluster", "name"), name="one_schedule_a_job"),
        ),
    ]
