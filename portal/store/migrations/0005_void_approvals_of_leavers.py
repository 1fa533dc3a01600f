from typing import Any

from django.conf import settings
from django.db import migrations


def void_approvals_of_leavers(apps: Any, schema_editor: Any) -> None:
    """From here on that happens when the user leaves."""
    active = apps.get_model(settings.AUTH_USER_MODEL).objects.filter(is_active=True).values("username")
    approved = apps.get_model("store", "Approval").objects.filter(state="approved")
    approved.exclude(decided_by__in=active).update(state="void", comment="its approver has left")


class Migration(migrations.Migration):
    dependencies = [
        ("store", "0004_plain_routes"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [migrations.RunPython(void_approvals_of_leavers, migrations.RunPython.noop)]
