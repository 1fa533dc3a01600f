import django.db.models.deletion
from django.db import migrations, models

from portal.clusters.models import FIRST_ID


class Migration(migrations.Migration):
    dependencies = [
        ("clusters", "0001_initial"),
        ("generation", "0002_own_error"),
    ]

    operations = [
        migrations.RemoveConstraint(
            model_name="generator",
            name="one_generator_a_rule",
        ),
        migrations.RemoveIndex(
            model_name="work",
            name="generation__bulk_c3682e_idx",
        ),
        migrations.RemoveIndex(
            model_name="work",
            name="generation__trigger_8cc696_idx",
        ),
        migrations.AddField(
            model_name="generator",
            name="cluster",
            field=models.ForeignKey(
                db_index=False,
                default=FIRST_ID,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="clusters.cluster",
            ),
            preserve_default=False,
        ),
        migrations.AddField(
            model_name="made",
            name="cluster",
            field=models.ForeignKey(
                db_index=False,
                default=FIRST_ID,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="clusters.cluster",
            ),
            preserve_default=False,
        ),
        migrations.AddField(
            model_name="work",
            name="cluster",
            field=models.ForeignKey(
                db_index=False,
                default=FIRST_ID,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="+",
                to="clusters.cluster",
            ),
            preserve_default=False,
        ),
        migrations.AlterField(
            model_name="link",
            name="uid",
            field=models.CharField(blank=True, max_length=64),
        ),
        migrations.AlterField(
            model_name="made",
            name="key",
            field=models.CharField(max_length=32),
        ),
        migrations.AlterField(
            model_name="made",
            name="uid",
            field=models.CharField(blank=True, max_length=64),
        ),
        migrations.AddIndex(
            model_name="made",
            index=models.Index(fields=["cluster", "uid"], name="generation__cluster_f383a8_idx"),
        ),
        migrations.AddIndex(
            model_name="work",
            index=models.Index(fields=["cluster", "bulk", "due_at"], name="generation__cluster_8f2d53_idx"),
        ),
        migrations.AddIndex(
            model_name="work",
            index=models.Index(fields=["cluster", "trigger_uid"], name="generation__cluster_c7dfe3_idx"),
        ),
        migrations.AddConstraint(
            model_name="generator",
            constraint=models.UniqueConstraint(
                fields=("cluster", "policy", "rule"), name="one_generator_a_rule"
            ),
        ),
        migrations.AddConstraint(
            model_name="made",
            constraint=models.UniqueConstraint(fields=("cluster", "key"), name="one_row_a_place"),
        ),
    ]
