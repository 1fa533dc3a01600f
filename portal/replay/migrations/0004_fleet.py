import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("clusters", "0004_fleet"),
        ("replay", "0003_holds_and_last_call"),
    ]

    operations = [
        migrations.AddField(
            model_name="replay",
            name="cluster",
            field=models.ForeignKey(
                db_default=1,
                editable=False,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="clusters.cluster",
            ),
        ),
    ]
