from typing import Any

from django.db import migrations, models


def make_the_first(apps: Any, schema_editor: Any) -> None:
    # With no id given, so that PostgreSQL's sequence moves past 1.
    apps.get_model("clusters", "Cluster").objects.create()


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="Cluster",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(default="default", max_length=63, unique=True)),
                ("labels", models.JSONField(blank=True, default=dict)),
                ("stage", models.PositiveSmallIntegerField(default=1)),
                ("uid", models.CharField(blank=True, max_length=64)),
                ("address", models.TextField(blank=True)),
            ],
            options={
                "ordering": ("stage", "name"),
                "default_permissions": (),
                "constraints": [
                    models.UniqueConstraint(
                        condition=models.Q(("uid", ""), _negated=True),
                        fields=("uid",),
                        name="one_row_per_cluster",
                    )
                ],
            },
        ),
        migrations.RunPython(make_the_first, migrations.RunPython.noop),
    ]
