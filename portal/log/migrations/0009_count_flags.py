"""Fill the hourly counts of each flag. Earlier counts hold only each decision's gravest word."""

from bisect import bisect_left
from collections import Counter
from datetime import UTC, datetime
from typing import Any

from django.db import migrations
from django.db.models import F, Q

GRAVEST_FIRST = {"erred": "error", "warned": "warned", "audited": "audited", "patched": "patched"}
BOUNDS = (1000, 2500, 10_000, 25_000, 100_000, 250_000, 1_000_000, 2_500_000, 30_000_000)
KEY = ("cluster_id", "hour", "namespace", "phase", "result", "up_to_microseconds")


def count_flags(apps: Any, _editor: Any) -> None:
    counts, decisions = (apps.get_model("log", name).objects for name in ("HourlyCalls", "Decision"))
    graver = Q(allowed=False)
    for flag, word in GRAVEST_FIRST.items():
        counts.filter(result=word).update(**{flag: F("count")})
        hidden = decisions.filter(graver, **{flag: True})
        columns = ("id", "cluster_id", "namespace", "phase", "microseconds", "allowed", *GRAVEST_FIRST)
        for key, number in Counter(map(key_of, hidden.values(*columns).iterator())).items():
            counts.filter(**dict(zip(KEY, key, strict=True))).update(**{flag: number})
        graver |= Q(**{flag: True})


def key_of(row: dict[str, Any]) -> tuple[object, ...]:
    hour = datetime.fromtimestamp((row["id"].int >> 80) // 3_600_000 * 3600, UTC)
    result = next(word for flag, word in GRAVEST_FIRST.items() if row[flag]) if row["allowed"] else "denied"
    bound = BOUNDS[bisect_left(BOUNDS, row["microseconds"], hi=len(BOUNDS) - 1)]
    return row["cluster_id"], hour, row["namespace"], row["phase"], result, bound


class Migration(migrations.Migration):
    dependencies = [("log", "0008_rules_and_flags")]

    operations = [migrations.RunPython(count_flags, migrations.RunPython.noop)]
