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
            name="Schedule",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("decisions", "Decisions over a period"),
                            ("compliance", "Current compliance"),
                            ("evidence", "Evidence for an auditor"),
                        ],
                        default="compliance",
                        max_length=16,
                    ),
                ),
                (
                    "format",
                    models.CharField(
                        choices=[
                            ("html", "HTML page"),
                            ("xlsx", "Excel workbook"),
                            ("csv", "CSV"),
                            ("jsonl", "JSON Lines"),
                            ("policyreport", "PolicyReport YAML"),
                        ],
                        default="html",
                        max_length=16,
                    ),
                ),
                ("namespaces", models.JSONField(blank=True, null=True)),
                ("requested_by", models.CharField(blank=True, max_length=253)),
                ("name", models.CharField(max_length=100, unique=True)),
                (
                    "every",
                    models.CharField(
                        choices=[("hour", "Hour"), ("day", "Day"), ("week", "Week"), ("month", "Month")],
                        default="week",
                        help_text="A report covers each whole period, in UTC. Weeks begin on Monday.",
                        max_length=8,
                    ),
                ),
                ("enabled", models.BooleanField(default=True)),
                ("covered_until", models.DateTimeField(editable=False, null=True)),
            ],
            options={
                "ordering": ("name",),
            },
        ),
        migrations.CreateModel(
            name="Report",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("decisions", "Decisions over a period"),
                            ("compliance", "Current compliance"),
                            ("evidence", "Evidence for an auditor"),
                        ],
                        default="compliance",
                        max_length=16,
                    ),
                ),
                (
                    "format",
                    models.CharField(
                        choices=[
                            ("html", "HTML page"),
                            ("xlsx", "Excel workbook"),
                            ("csv", "CSV"),
                            ("jsonl", "JSON Lines"),
                            ("policyreport", "PolicyReport YAML"),
                        ],
                        default="html",
                        max_length=16,
                    ),
                ),
                ("namespaces", models.JSONField(blank=True, null=True)),
                ("requested_by", models.CharField(blank=True, max_length=253)),
                ("since", models.DateTimeField(blank=True, null=True)),
                ("until", models.DateTimeField(blank=True, null=True)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("cluster", models.TextField(blank=True)),
                ("size", models.BigIntegerField(null=True)),
                (
                    "job",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="jobs.job",
                    ),
                ),
                (
                    "schedule",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="reports",
                        to="reports.schedule",
                    ),
                ),
            ],
            options={
                "ordering": ("-id",),
                "default_permissions": ("view", "add", "delete"),
            },
        ),
        migrations.CreateModel(
            name="Chunk",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("data", models.BinaryField()),
                (
                    "report",
                    models.ForeignKey(
                        db_constraint=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="chunks",
                        to="reports.report",
                    ),
                ),
            ],
            options={
                "default_permissions": (),
            },
        ),
    ]
