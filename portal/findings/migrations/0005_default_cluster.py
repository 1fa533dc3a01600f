import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("clusters", "0002_live_release_and_holds"),
        ("findings", "0004_fill_cluster"),
    ]

    operations = [
        migrations.AlterField(
            model_name="backlog",
            name="cluster",
            field=models.ForeignKey(
                db_default=1,
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="+",
                to="clusters.cluster",
            ),
        ),
        migrations.AlterField(
            model_name="check",
            name="cluster",
            field=models.ForeignKey(
                db_default=1,
                db_index=False,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="clusters.cluster",
            ),
        ),
        migrations.AlterField(
            model_name="deferred",
            name="cluster",
            field=models.ForeignKey(
                db_default=1,
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="+",
                to="clusters.cluster",
            ),
        ),
        migrations.AlterField(
            model_name="notice",
            name="cluster",
            field=models.ForeignKey(
                db_default=1,
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="+",
                to="clusters.cluster",
            ),
        ),
    ]
