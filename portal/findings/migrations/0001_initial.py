import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("jobs", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Backlog",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("decisions", models.TextField()),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="Check",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("step", models.TextField()),
                ("policy", models.TextField(blank=True)),
                ("rule", models.TextField(blank=True)),
                ("severity", models.CharField(max_length=16)),
                ("annotations", models.JSONField(default=dict)),
                ("active", models.BooleanField()),
                ("scanned", models.BooleanField()),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="Deferred",
            fields=[
                ("decision", models.UUIDField(primary_key=True, serialize=False)),
                ("attempts", models.PositiveSmallIntegerField(default=0)),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="Notice",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("key", models.CharField(max_length=32, unique=True)),
                ("namespace", models.TextField()),
                ("event", models.TextField()),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("sent_at", models.DateTimeField(db_index=True, null=True)),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="Subject",
            fields=[
                ("id", models.CharField(max_length=32, primary_key=True, serialize=False)),
                ("group", models.TextField(blank=True)),
                ("version", models.TextField()),
                ("resource", models.TextField()),
                ("kind", models.TextField()),
                ("namespace", models.TextField(blank=True, db_index=True)),
                ("name", models.TextField()),
                ("uid", models.TextField(blank=True)),
                ("passed", models.TextField(blank=True)),
                ("gone", models.BooleanField(default=False)),
                ("admitted_at", models.DateTimeField(null=True)),
                ("scanned_at", models.DateTimeField(null=True)),
                ("seen_at", models.DateTimeField()),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="Scan",
            fields=[],
            options={
                "proxy": True,
                "default_permissions": ("view", "add"),
                "indexes": [],
                "constraints": [],
            },
            bases=("jobs.job",),
        ),
        migrations.CreateModel(
            name="Finding",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("result", models.CharField(choices=[("fail", "fail"), ("error", "error")], max_length=8)),
                ("mode", models.CharField(max_length=16)),
                ("message", models.TextField(blank=True)),
                ("release", models.IntegerField()),
                ("decision", models.UUIDField(null=True)),
                ("first_seen", models.DateTimeField()),
                ("last_seen", models.DateTimeField()),
                ("closed_at", models.DateTimeField(db_index=True, null=True)),
                (
                    "closed_as",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("fixed", "Fixed"),
                            ("deleted", "The object was deleted"),
                            ("excepted", "An exception covers it"),
                            ("unmatched", "The rule no longer applies"),
                            ("rule_gone", "The rule was removed or is off"),
                        ],
                        max_length=16,
                    ),
                ),
                (
                    "rule",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="findings",
                        to="findings.check",
                    ),
                ),
                (
                    "subject",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="findings",
                        to="findings.subject",
                        verbose_name="object",
                    ),
                ),
            ],
            options={
                "default_permissions": ("view",),
                "constraints": [
                    models.UniqueConstraint(
                        condition=models.Q(("closed_at", None)), fields=("subject", "rule"), name="one_open"
                    )
                ],
            },
        ),
    ]
