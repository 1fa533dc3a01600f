"""What a running Kyverno keeps in a cluster: its exclusions, its reports and its generated objects."""

import re

from admission.policies.family import Predecessor
from admission.values import JsonObject

_FILTER = re.compile(r"\[[^][,]+,[^][,]*,[^][,]*\]")
_PEOPLE = ("excludeUsernames", "excludeGroups", "excludeRoles", "excludeClusterRoles")
_GENERATED = "generate.kyverno.io/"
_MANAGED = ("app.kubernetes.io/managed-by", "kyverno")


def _exclusions_in(data: JsonObject) -> JsonObject:
    """Its defaults leave out all that nodes ask for, so they must not reach NodeRestriction."""
    lists = {key: [text.strip() for text in data.get(key, "").split(",") if text.strip()] for key in _PEOPLE}
    lists["resourceFilters"] = _FILTER.findall(data.get("resourceFilters", ""))
    return {"kyvernoOnly": True, **{key: value for key, value in lists.items() if value}}


def _reported(result: JsonObject) -> tuple[str, str] | None:
    """The source is `kyverno` for the classic kinds, else such as `KyvernoValidatingPolicy`."""
    if not (source := str(result.get("source", "")).lower()).startswith("kyverno"):
        return None
    verdict = result.get("result", "")
    # It reports the failure of a policy that is not scored as a warning.
    return result.get("rule", "") if source == "kyverno" else "", "fail" if verdict == "warn" else verdict


def _generated_for(labels: JsonObject) -> tuple[str, str] | None:
    name = labels.get(f"{_GENERATED}policy-name")
    return (labels.get(f"{_GENERATED}policy-namespace", ""), name) if name else None


def _without_marks(labels: JsonObject) -> JsonObject:
    """With these, a Kyverno that still runs would delete the object along with its own policy."""
    return {
        k: value for k, value in labels.items() if not k.startswith(_GENERATED) and (k, value) != _MANAGED
    }


KYVERNO = Predecessor("Kyverno", _exclusions_in, _reported, _generated_for, _without_marks)
