import django.db.models.deletion
from django.db import migrations, models

from portal.clusters.models import FIRST_ID


class Migration(migrations.Migration):
    dependencies = [
        ("clusters", "0001_initial"),
        ("findings", "0002_count_repeats"),
    ]

    operations = [
        migrations.CreateModel(
            name="LastScan",
            fields=[
                (
                    "cluster",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="clusters.cluster",
                    ),
                ),
                ("finished_at", models.DateTimeField()),
                ("result", models.JSONField()),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="WriterLock",
            fields=[
                (
                    "cluster",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="clusters.cluster",
                    ),
                ),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.AddField(
            model_name="backlog",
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
        migrations.AddField(
            model_name="check",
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
            model_name="deferred",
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
        migrations.AddField(
            model_name="finding",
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
            model_name="notice",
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
        migrations.AddField(
            model_name="subject",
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
        migrations.AlterField(
            model_name="finding",
            name="closed_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AlterField(
            model_name="notice",
            name="key",
            field=models.CharField(max_length=32),
        ),
        migrations.AlterField(
            model_name="notice",
            name="sent_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AlterField(
            model_name="subject",
            name="id",
            field=models.CharField(max_length=64, primary_key=True, serialize=False),
        ),
        migrations.AlterField(
            model_name="subject",
            name="namespace",
            field=models.TextField(blank=True),
        ),
        migrations.AddIndex(
            model_name="backlog",
            index=models.Index(fields=["cluster", "id"], name="findings_ba_cluster_f6f42c_idx"),
        ),
        migrations.AddIndex(
            model_name="check",
            index=models.Index(fields=["cluster", "active"], name="findings_ch_cluster_fc3667_idx"),
        ),
        migrations.AddIndex(
            model_name="deferred",
            index=models.Index(fields=["cluster", "decision"], name="findings_de_cluster_db2f40_idx"),
        ),
        migrations.AddIndex(
            model_name="finding",
            index=models.Index(fields=["cluster", "closed_at"], name="findings_fi_cluster_7f8f5d_idx"),
        ),
        migrations.AddIndex(
            model_name="notice",
            index=models.Index(fields=["cluster", "sent_at"], name="findings_no_cluster_3fbb16_idx"),
        ),
        migrations.AddIndex(
            model_name="subject",
            index=models.Index(fields=["cluster", "namespace"], name="findings_su_cluster_caeedc_idx"),
        ),
        migrations.AddConstraint(
            model_name="notice",
            constraint=models.UniqueConstraint(fields=("cluster", "key"), name="one_notice_an_event"),
        ),
    ]
