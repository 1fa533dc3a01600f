import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("clusters", "0002_live_release_and_holds"),
        ("jobs", "0004_fill_schedules"),
    ]

    operations = [
        migrations.AlterField(
            model_name="job",
            name="cluster",
            field=models.ForeignKey(
                db_default=1,
                db_index=False,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="clusters.cluster",
            ),
        ),
    ]
