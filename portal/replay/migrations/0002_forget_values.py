"""Earlier drafts ran on unmasked values, so their results may quote one or give it away by a verdict.

What a draft made of existing objects or with live lookups becomes `unknown`. The other results keep their
counts and examples, without messages and diffs.
"""

import json
from typing import Any

from django.db import migrations

EFFECTS = ("newly_denied", "newly_allowed", "unknown", "patch_changed", "newly_flagged")
NOTICE = "removed by an upgrade, as it could hold a secret value; replay again"


def forget_values(apps: Any, schema_editor: Any) -> None:
    if schema_editor.connection.vendor == "sqlite":
        schema_editor.execute("PRAGMA secure_delete = ON")  # or the old text stays in the file's free pages
    replays, parts = (apps.get_model("replay", name).objects for name in ("Replay", "Part"))
    for replay in replays.exclude(result_json="").defer("documents_json"):
        result = cleared(json.loads(replay.result_json), whole=replay.live)
        result["existing"] = result["existing"] and cleared(result["existing"], whole=True)
        replays.filter(pk=replay.pk).update(result_json=json.dumps(result))
    for part in parts.exclude(found_json="{}").select_related("replay"):
        found = json.loads(part.found_json)
        if part.existing:
            found["tally"] = cleared(found["tally"], whole=True)
        else:
            found = cleared(found, whole=part.replay.live)
        parts.filter(pk=part.pk).update(found_json=json.dumps(found))


def cleared(summary: dict[str, Any], *, whole: bool) -> dict[str, Any]:
    if whole:
        counts = dict.fromkeys(EFFECTS, 0) | {"unknown": summary["total"]}
        groups = {"by_namespace": {}, "by_user": {}, "by_rule": {NOTICE: counts} if summary["total"] else {}}
        return summary | counts | groups | {"examples": {effect: [] for effect in EFFECTS}}
    for example in (one for examples in summary["examples"].values() for one in examples):
        example["diff"] = [f" {NOTICE}"] if example["diff"] else []
        for rule in example["rules"]:
            rule["message"] = rule["message"] and NOTICE
    return summary


class Migration(migrations.Migration):
    dependencies = [("replay", "0001_initial")]

    operations = [migrations.RunPython(forget_values, migrations.RunPython.noop)]
