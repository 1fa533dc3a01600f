import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models

import portal.store.models


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="Entry",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "role",
                    models.CharField(
                        choices=[
                            ("policy", "policy"),
                            ("companion", "companion"),
                            ("exception", "exception"),
                            ("chain", "chain"),
                            ("settings", "settings"),
                        ],
                        max_length=16,
                    ),
                ),
                ("group", models.CharField(max_length=253)),
                ("kind", models.CharField(max_length=63)),
                ("namespace", models.CharField(blank=True, max_length=63)),
                ("name", models.CharField(max_length=253)),
                ("source", models.CharField(blank=True, max_length=63)),
            ],
            options={
                "verbose_name_plural": "entries",
                "ordering": ("name", "namespace", "kind", "group"),
            },
        ),
        migrations.CreateModel(
            name="Installation",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("key", models.CharField(default=portal.store.models.new_installation_id, max_length=32)),
                ("allowed_hosts", models.JSONField(default=list)),
                ("exclusions", models.JSONField(null=True)),
                ("recorded_kinds", models.JSONField(default=list)),
                ("skip_rules", models.JSONField(default=list)),
                ("approval_required", models.BooleanField(default=False)),
                ("pinned_by", models.CharField(blank=True, max_length=253)),
            ],
        ),
        migrations.CreateModel(
            name="Release",
            fields=[
                ("number", models.PositiveIntegerField(primary_key=True, serialize=False)),
                ("author", models.CharField(blank=True, max_length=253)),
                ("note", models.CharField(blank=True, max_length=500)),
                ("approver", models.CharField(blank=True, max_length=253)),
                (
                    "route",
                    models.CharField(
                        choices=[
                            ("direct", "Published with no approval needed"),
                            ("approved", "Approved by a second person"),
                            ("reviewed", "From a source that is reviewed elsewhere"),
                            ("emergency", "Emergency route: a local import"),
                            ("rollback", "Rollback"),
                            ("hold", "Emergency hold"),
                            ("resumed", "End of an emergency hold"),
                        ],
                        default="direct",
                        max_length=16,
                    ),
                ),
                ("lowered", models.JSONField(default=dict)),
                ("restores", models.PositiveIntegerField(null=True)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
            ],
            options={
                "ordering": ("-number",),
            },
        ),
        migrations.CreateModel(
            name="Chain",
            fields=[],
            options={
                "proxy": True,
                "indexes": [],
                "constraints": [],
            },
            bases=("store.entry",),
        ),
        migrations.CreateModel(
            name="ExceptionEntry",
            fields=[],
            options={
                "verbose_name": "exception",
                "proxy": True,
                "indexes": [],
                "constraints": [],
            },
            bases=("store.entry",),
        ),
        migrations.CreateModel(
            name="Policy",
            fields=[],
            options={
                "verbose_name_plural": "policies",
                "proxy": True,
                "indexes": [],
                "constraints": [],
            },
            bases=("store.entry",),
        ),
        migrations.CreateModel(
            name="ExceptionRequest",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("decision", models.UUIDField()),
                ("kind", models.CharField(max_length=317)),
                ("namespace", models.CharField(blank=True, max_length=317)),
                ("name", models.CharField(max_length=317)),
                ("lifts", models.JSONField()),
                ("reason", models.TextField(max_length=2000)),
                ("owner", models.CharField(max_length=253)),
                ("ends", models.DateField()),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("requested", "Requested"),
                            ("granted", "Granted"),
                            ("rejected", "Rejected"),
                        ],
                        default="requested",
                        max_length=16,
                    ),
                ),
                ("requested_by", models.CharField(max_length=253)),
                ("requested_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("decided_by", models.CharField(blank=True, max_length=253)),
                ("decided_at", models.DateTimeField(null=True)),
                ("comment", models.CharField(blank=True, max_length=500)),
                (
                    "entry",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="store.entry",
                    ),
                ),
            ],
            options={
                "ordering": ("-id",),
            },
        ),
        migrations.CreateModel(
            name="Revision",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("number", models.PositiveIntegerField()),
                ("text", models.TextField(blank=True)),
                ("body", models.TextField(blank=True)),
                ("settings", models.JSONField(default=dict)),
                ("author", models.CharField(blank=True, max_length=253)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "entry",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="revisions",
                        to="store.entry",
                    ),
                ),
            ],
            options={
                "ordering": ("-id",),
            },
        ),
        migrations.CreateModel(
            name="ReleaseItem",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("chained", models.BooleanField(default=False)),
                (
                    "release",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="items", to="store.release"
                    ),
                ),
                (
                    "revision",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="items", to="store.revision"
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.AddField(
            model_name="entry",
            name="draft",
            field=models.ForeignKey(
                null=True, on_delete=django.db.models.deletion.PROTECT, related_name="+", to="store.revision"
            ),
        ),
        migrations.AddField(
            model_name="entry",
            name="waiting",
            field=models.ForeignKey(
                null=True, on_delete=django.db.models.deletion.PROTECT, related_name="+", to="store.revision"
            ),
        ),
        migrations.CreateModel(
            name="Approval",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("base", models.PositiveIntegerField(verbose_name="on release")),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("requested", "Requested"),
                            ("approved", "Approved"),
                            ("rejected", "Rejected"),
                            ("void", "Void"),
                            ("published", "Published"),
                        ],
                        default="requested",
                        max_length=16,
                    ),
                ),
                ("note", models.CharField(blank=True, max_length=500)),
                ("requested_by", models.CharField(max_length=253)),
                ("requested_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("decided_by", models.CharField(blank=True, max_length=253)),
                ("decided_at", models.DateTimeField(null=True)),
                ("comment", models.CharField(blank=True, max_length=500)),
                ("revisions", models.ManyToManyField(related_name="approvals", to="store.revision")),
            ],
            options={
                "ordering": ("-id",),
            },
        ),
        migrations.CreateModel(
            name="Step",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("position", models.PositiveIntegerField()),
                ("plugin", models.CharField(blank=True, max_length=253)),
                ("policy", models.CharField(blank=True, max_length=700)),
                ("name", models.CharField(blank=True, max_length=253)),
                ("config", models.TextField(blank=True)),
                (
                    "mode",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("off", "off"),
                            ("audit", "audit"),
                            ("warn", "warn"),
                            ("enforce", "enforce"),
                        ],
                        max_length=16,
                    ),
                ),
                ("namespace_modes", models.TextField(blank=True)),
                (
                    "failure_policy",
                    models.CharField(
                        blank=True, choices=[("Fail", "Fail"), ("Ignore", "Ignore")], max_length=16
                    ),
                ),
                (
                    "chain",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="steps", to="store.chain"
                    ),
                ),
            ],
            options={
                "ordering": ("chain_id", "position"),
            },
        ),
        migrations.AddConstraint(
            model_name="revision",
            constraint=models.UniqueConstraint(fields=("entry", "number"), name="one_revision"),
        ),
        migrations.AddConstraint(
            model_name="entry",
            constraint=models.UniqueConstraint(
                fields=("group", "kind", "namespace", "name"), name="one_entry"
            ),
        ),
    ]
