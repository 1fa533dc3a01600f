import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("clusters", "0001_initial"),
        ("log", "0005_counts_by_cluster"),
    ]

    operations = [
        migrations.AlterField(
            model_name="gap",
            name="reason",
            field=models.CharField(
                choices=[
                    ("spool_full", "The spool was full"),
                    ("disk_full", "The spool's disk was full"),
                    ("damaged", "Records were damaged or half written"),
                    ("damaged_estimate", "Records were damaged or half written; their number is an estimate"),
                    ("unwritable", "Records could not be written"),
                    ("log_full", "Removed early, as the log reached its size"),
                    ("database_lost", "The database lost what it had stored"),
                    ("database_damaged", "The database is damaged, so records may be missing"),
                    ("clock", "The clock was wrong, so decisions carry wrong times"),
                    ("hook_deleted", "A webhook configuration was deleted, so requests went unchecked"),
                    (
                        "hook_edited",
                        "A webhook configuration was edited, so requests may have gone unchecked",
                    ),
                    (
                        "not_called",
                        "The apiserver did not reach the webhook, so open hooks admitted unchecked",
                    ),
                    ("overload", "The webhook was overloaded, so open hooks admitted unchecked"),
                    ("no_release", "A webhook worker held no release, so open hooks admitted unchecked"),
                    ("crash", "Calls crashed in the webhook, so open hooks admitted unchecked"),
                    ("bad_body", "Calls could not be read, so open hooks admitted unchecked"),
                    ("unregistered", "Gatehouse was unregistered, so requests went unchecked"),
                    ("stopped", "Gatehouse was stopped, so requests went unchecked"),
                ],
                max_length=16,
            ),
        ),
        migrations.CreateModel(
            name="LateHour",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("hour", models.DateTimeField()),
                ("arrived_at", models.DateTimeField()),
                (
                    "cluster",
                    models.ForeignKey(
                        db_constraint=False,
                        db_default=1,
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="clusters.cluster",
                    ),
                ),
            ],
            options={
                "default_permissions": (),
                "constraints": [models.UniqueConstraint(fields=("cluster", "hour"), name="log_late_hour")],
            },
        ),
    ]
