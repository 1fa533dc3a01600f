import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("clusters", "0004_fleet"),
        ("store", "0005_void_approvals_of_leavers"),
    ]

    operations = [
        migrations.CreateModel(
            name="Arrival",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("later_at", models.DateTimeField(null=True)),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="Rollout",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("release", models.PositiveIntegerField()),
                ("previous", models.PositiveIntegerField()),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("soaking", "Soaking"),
                            ("halted", "Halted"),
                            ("taken_back", "Taken back"),
                            ("done", "Done"),
                            ("superseded", "Superseded"),
                            ("aborted", "Aborted"),
                        ],
                        db_index=True,
                        default="soaking",
                        max_length=16,
                    ),
                ),
                ("stage", models.PositiveSmallIntegerField(null=True)),
                ("stage_since", models.DateTimeField(default=django.utils.timezone.now)),
                ("reason", models.TextField(blank=True)),
                ("accepted", models.JSONField(default=list)),
                ("ended_at", models.DateTimeField(null=True)),
            ],
            options={
                "verbose_name": "roll-out",
                "ordering": ("-id",),
                "default_permissions": ("view",),
            },
        ),
        migrations.CreateModel(
            name="RolloutEvent",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("at", models.DateTimeField(default=django.utils.timezone.now)),
                ("who", models.CharField(max_length=253)),
                ("action", models.CharField(max_length=16)),
                ("stage", models.PositiveSmallIntegerField(null=True)),
                ("text", models.TextField()),
            ],
            options={
                "ordering": ("id",),
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="Surprise",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("sort", models.CharField(choices=[("denial", "Denial"), ("error", "Error")], max_length=16)),
                ("rule", models.TextField()),
                ("namespace", models.TextField(blank=True)),
                ("decision", models.UUIDField()),
                ("request", models.TextField()),
            ],
            options={
                "ordering": ("id",),
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="Visit",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("before", models.PositiveIntegerField()),
                ("stage", models.PositiveSmallIntegerField(null=True)),
                ("arrived_at", models.DateTimeField(null=True)),
                ("release", models.PositiveIntegerField(null=True)),
                ("differs", models.BooleanField(default=False)),
                ("held_at", models.DateTimeField(null=True)),
                ("judged_until", models.DateTimeField(null=True)),
                ("requests", models.PositiveBigIntegerField(default=0)),
                ("telling", models.PositiveBigIntegerField(default=0)),
                ("forecast", models.JSONField(default=dict)),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.RemoveConstraint(
            model_name="entry",
            name="one_entry",
        ),
        migrations.AddField(
            model_name="entry",
            name="cluster",
            field=models.ForeignKey(
                editable=False,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="clusters.cluster",
            ),
        ),
        migrations.AddField(
            model_name="exceptionrequest",
            name="cluster",
            field=models.ForeignKey(
                editable=False,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="clusters.cluster",
            ),
        ),
        migrations.AddField(
            model_name="installation",
            name="soak_seconds",
            field=models.PositiveIntegerField(db_default=1800, default=1800, null=True),
        ),
        migrations.AddField(
            model_name="release",
            name="base",
            field=models.PositiveIntegerField(null=True),
        ),
        migrations.AddField(
            model_name="release",
            name="cluster",
            field=models.ForeignKey(
                editable=False,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="clusters.cluster",
            ),
        ),
        migrations.AddField(
            model_name="release",
            name="selection",
            field=models.JSONField(null=True),
        ),
        migrations.AddField(
            model_name="release",
            name="shared",
            field=models.PositiveIntegerField(null=True),
        ),
        migrations.AddField(
            model_name="releaseitem",
            name="dormant",
            field=models.BooleanField(db_default=False, default=False),
        ),
        migrations.AlterField(
            model_name="release",
            name="route",
            field=models.CharField(
                choices=[
                    ("direct", "Published"),
                    ("approved", "Approved by a second person"),
                    ("reviewed", "From a source that is reviewed elsewhere"),
                    ("emergency", "Imported on the server"),
                    ("rollback", "Rollback"),
                    ("hold", "Emergency hold"),
                    ("resumed", "End of an emergency hold"),
                    ("selected", "A shared release, as some clusters enforce it"),
                ],
                default="direct",
                max_length=16,
            ),
        ),
        migrations.AddConstraint(
            model_name="entry",
            constraint=models.UniqueConstraint(
                condition=models.Q(("cluster", None)),
                fields=("group", "kind", "namespace", "name"),
                name="one_shared_entry",
            ),
        ),
        migrations.AddConstraint(
            model_name="entry",
            constraint=models.UniqueConstraint(
                fields=("cluster", "group", "kind", "namespace", "name"), name="one_entry_of_a_cluster"
            ),
        ),
        migrations.AddField(
            model_name="arrival",
            name="cluster",
            field=models.ForeignKey(
                db_index=False,
                editable=False,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="clusters.cluster",
            ),
        ),
        migrations.AddField(
            model_name="arrival",
            name="release",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT, related_name="arrivals", to="store.release"
            ),
        ),
        migrations.AddField(
            model_name="rollout",
            name="published",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT, related_name="+", to="store.release"
            ),
        ),
        migrations.AddField(
            model_name="rolloutevent",
            name="cluster",
            field=models.ForeignKey(
                editable=False,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="clusters.cluster",
            ),
        ),
        migrations.AddField(
            model_name="rolloutevent",
            name="rollout",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="events", to="store.rollout"
            ),
        ),
        migrations.AddField(
            model_name="visit",
            name="cluster",
            field=models.ForeignKey(
                db_index=False,
                editable=False,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="clusters.cluster",
            ),
        ),
        migrations.AddField(
            model_name="visit",
            name="rollout",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="visits", to="store.rollout"
            ),
        ),
        migrations.AddField(
            model_name="surprise",
            name="visit",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="surprises", to="store.visit"
            ),
        ),
        migrations.AddConstraint(
            model_name="arrival",
            constraint=models.UniqueConstraint(fields=("cluster", "release"), name="one_arrival"),
        ),
        migrations.AddConstraint(
            model_name="visit",
            constraint=models.UniqueConstraint(fields=("cluster", "rollout"), name="one_visit"),
        ),
    ]
