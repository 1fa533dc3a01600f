from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("log", "0002_index_every_filter"),
    ]

    operations = [
        migrations.AddField(
            model_name="gap",
            name="detail",
            field=models.TextField(blank=True, db_default="", default=""),
        ),
        migrations.AddField(
            model_name="gap",
            name="ongoing",
            field=models.BooleanField(db_default=False, default=False),
        ),
        migrations.AlterField(
            model_name="gap",
            name="allowed",
            field=models.BigIntegerField(null=True),
        ),
        migrations.AlterField(
            model_name="gap",
            name="denied",
            field=models.BigIntegerField(null=True),
        ),
        migrations.AlterField(
            model_name="gap",
            name="reason",
            field=models.CharField(
                choices=[
                    ("spool_full", "The spool was full"),
                    ("disk_full", "The spool's disk was full"),
                    ("damaged", "Records were damaged or half written"),
                    ("damaged_estimate", "Records were damaged or half written; their number is an estimate"),
                    ("unwritable", "Records could not be written"),
                    ("log_full", "Removed early, as the log reached its size"),
                    ("database_lost", "The database lost what it had stored"),
                    ("clock", "The clock was wrong, so decisions carry wrong times"),
                    ("hook_deleted", "A webhook configuration was deleted, so requests went unchecked"),
                    (
                        "hook_edited",
                        "A webhook configuration was edited, so requests may have gone unchecked",
                    ),
                    (
                        "not_called",
                        "The apiserver did not reach the webhook, so open hooks admitted unchecked",
                    ),
                    ("overload", "The webhook was overloaded, so open hooks admitted unchecked"),
                    ("no_release", "A webhook worker held no release, so open hooks admitted unchecked"),
                    ("crash", "Calls crashed in the webhook, so open hooks admitted unchecked"),
                    ("bad_body", "Calls could not be read, so open hooks admitted unchecked"),
                    ("unregistered", "Gatehouse was unregistered, so requests went unchecked"),
                    ("stopped", "Gatehouse was stopped, so requests went unchecked"),
                ],
                max_length=16,
            ),
        ),
    ]
