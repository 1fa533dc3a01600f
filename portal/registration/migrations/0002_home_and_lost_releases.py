import django.utils.timezone
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("registration", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Home",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("uid", models.CharField(max_length=64)),
                ("address", models.TextField()),
            ],
        ),
        migrations.CreateModel(
            name="LostRelease",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("mark", models.CharField(max_length=100, unique=True)),
                ("number", models.PositiveIntegerField()),
                ("published_at", models.DateTimeField(null=True)),
                ("copy", models.BinaryField()),
                ("found_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("found_in", models.TextField()),
                (
                    "outcome",
                    models.CharField(
                        blank=True,
                        choices=[("imported", "Imported"), ("discarded", "Discarded")],
                        max_length=16,
                    ),
                ),
            ],
            options={
                "ordering": ("-number", "-id"),
            },
        ),
        migrations.AddField(
            model_name="monitor",
            name="answered_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="registration",
            name="intact_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="replica",
            name="reported_at",
            field=models.DateTimeField(null=True),
        ),
    ]
