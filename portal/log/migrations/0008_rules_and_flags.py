from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("clusters", "0002_live_release_and_holds"),
        ("log", "0007_no_sqlite_statistics"),
    ]

    operations = [
        migrations.AddField(
            model_name="hourlycalls",
            name="audited",
            field=models.BigIntegerField(db_default=0),
        ),
        migrations.AddField(
            model_name="hourlycalls",
            name="erred",
            field=models.BigIntegerField(db_default=0),
        ),
        migrations.AddField(
            model_name="hourlycalls",
            name="patched",
            field=models.BigIntegerField(db_default=0),
        ),
        migrations.AddField(
            model_name="hourlycalls",
            name="warned",
            field=models.BigIntegerField(db_default=0),
        ),
        migrations.AddField(
            model_name="mention",
            name="hits",
            field=models.TextField(null=True),
        ),
        migrations.AlterField(
            model_name="gap",
            name="reason",
            field=models.CharField(
                choices=[
                    ("spool_full", "A replica had no room left for decisions that waited"),
                    ("disk_full", "A replica's disk was full"),
                    ("damaged", "Records were damaged or half written"),
                    ("damaged_estimate", "Records were damaged or half written; their number is an estimate"),
                    ("unwritable", "Records could not be written"),
                    ("log_full", "Removed early, as the log reached its size"),
                    ("database_lost", "The database lost what it had stored"),
                    ("database_damaged", "The database is damaged, so records may be missing"),
                    ("clock", "The clock was wrong, so decisions carry wrong times"),
                    ("hook_deleted", "A webhook configuration was deleted, so requests went unchecked"),
                    (
                        "hook_edited",
                        "A webhook configuration was edited, so requests may have gone unchecked",
                    ),
                    (
                        "not_called",
                        "The apiserver did not reach the webhook, so requests were refused or went unchecked",
                    ),
                    ("overload", "The webhook was overloaded, so requests were refused or went unchecked"),
                    (
                        "no_release",
                        "A webhook worker held no release, so requests were refused or went unchecked",
                    ),
                    ("crash", "Calls crashed in the webhook, so requests were refused or went unchecked"),
                    ("bad_body", "Calls could not be read, so requests were refused or went unchecked"),
                    ("unregistered", "Gatehouse was unregistered, so requests went unchecked"),
                    ("stopped", "Gatehouse was stopped, so requests went unchecked"),
                    (
                        "silent",
                        "A webhook replica was not heard from, so its decisions were late or are missing",
                    ),
                ],
                max_length=16,
            ),
        ),
        migrations.AddIndex(
            model_name="mention",
            index=models.Index(
                condition=models.Q(("hits", None)), fields=["cluster", "decision"], name="log_mentions_unread"
            ),
        ),
    ]
