from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("following", "0002_shadow_claim"),
    ]

    operations = [
        migrations.CreateModel(
            name="Unready",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("document", models.TextField(blank=True)),
                ("message", models.TextField()),
            ],
            options={
                "ordering": ("id",),
                "default_permissions": (),
            },
        ),
        migrations.AlterField(
            model_name="applied",
            name="state",
            field=models.CharField(
                choices=[
                    ("Published", "Published"),
                    ("Invalid", "Invalid"),
                    ("Ignored", "Ignored"),
                    ("FailsChecks", "Fails the checks, so stays in audit"),
                    ("Waiting", "Waiting"),
                    ("Rejected", "Rejected"),
                    ("Held", "Gone, but held in force"),
                    ("Released", "Gone, and to be removed"),
                ],
                max_length=16,
            ),
        ),
    ]
