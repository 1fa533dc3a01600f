from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("following", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="ShadowClaim",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("started_at", models.DateTimeField()),
                ("seen_at", models.DateTimeField()),
            ],
            options={
                "default_permissions": (),
            },
        ),
    ]
