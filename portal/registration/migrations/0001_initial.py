import django.utils.timezone
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="Registration",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("registered", "Registered"),
                            ("waiting", "Waiting for the replicas"),
                            ("held", "Unregistered"),
                            ("failed", "Failed"),
                        ],
                        max_length=16,
                    ),
                ),
                ("detail", models.TextField(blank=True)),
                (
                    "release",
                    models.PositiveIntegerField(help_text="The release that the rules are for.", null=True),
                ),
                ("warnings", models.JSONField(default=list)),
                ("checked_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "changed_at",
                    models.DateTimeField(help_text="When a configuration was last written.", null=True),
                ),
            ],
            options={
                "verbose_name_plural": "registration",
            },
        ),
        migrations.CreateModel(
            name="Replica",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=253, unique=True)),
                (
                    "release",
                    models.PositiveIntegerField(help_text="The lowest that one of its workers holds."),
                ),
                ("seen_at", models.DateTimeField()),
            ],
            options={
                "ordering": ("name",),
            },
        ),
    ]
