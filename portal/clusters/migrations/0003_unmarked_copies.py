import orjson
from django.apps.registry import Apps
from django.db import migrations, models
from django.db.backends.base.schema import BaseDatabaseSchemaEditor

from admission.documents.document import Document
from admission.spool.earlier_copiers import unmarked_copies


def find_copies(apps: Apps, _editor: BaseDatabaseSchemaEditor) -> None:
    published = apps.get_model("store", "ReleaseItem").objects.values("revision")
    revisions = apps.get_model("store", "Revision").objects.filter(pk__in=published).exclude(body="")
    bodies = revisions.order_by("pk").values_list("body", flat=True)
    copies = unmarked_copies(Document(orjson.loads(body)) for body in bodies.iterator())
    stored = [copy.model_dump(mode="json") for copy in copies]
    apps.get_model("clusters", "Cluster").objects.update(unmarked_copies=stored)


class Migration(migrations.Migration):
    dependencies = [
        ("clusters", "0002_live_release_and_holds"),
        ("store", "0003_holds_of_the_cluster"),
    ]

    operations = [
        migrations.AddField("cluster", "unmarked_copies", models.JSONField(default=list)),
        migrations.RunPython(find_copies, migrations.RunPython.noop),
    ]
