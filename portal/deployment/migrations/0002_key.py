from django.db import migrations, models

import admission.cluster.hook_token


class Migration(migrations.Migration):
    dependencies = [("deployment", "0001_initial")]

    operations = [
        migrations.AddField(
            model_name="hooktoken",
            name="key",
            field=models.CharField(default=admission.cluster.hook_token.new_token, max_length=64),
        ),
    ]
