"""What a running Kyverno keeps in a cluster: its exclusions, its reports and its generated objects."""

import re

import orjson

from admission.policies.family import Predecessor
from admission.values import Json, JsonObject, dig

_FILTER = re.compile(r"\[[^][,]+,[^][,]*,[^][,]*\]")
_PEOPLE = ("excludeUsernames", "excludeGroups", "excludeRoles", "excludeClusterRoles")
_GENERATED = "generate.kyverno.io/"
_MANAGED = ("app.kubernetes.io/managed-by", "kyverno")


def _exclusions_in(data: JsonObject) -> JsonObject:
    """Its defaults leave out all that nodes ask for, so they must not reach NodeRestriction."""
    lists = {key: [text.strip() for text in data.get(key, "").split(",") if text.strip()] for key in _PEOPLE}
    lists["resourceFilters"] = _FILTER.findall(data.get("resourceFilters", ""))
    fields: JsonObject = {**lists, "outside": _judged_in(data)}
    return {"kyvernoOnly": True, **{key: value for key, value in fields.items() if value}}


def _judged_in(data: JsonObject) -> Json:
    """What its hooks are sent. A key that cannot be read is passed on, for the document's check to name."""
    hook, conditions = (_parsed(data.get(key, "")) for key in ("webhooks", "matchConditions"))
    if type(hook) is list:  # as older versions have it; only the first item counts
        hook = next(iter(hook), None)
    if hook and type(hook) is not dict:
        return hook
    selectors = {
        key: {name: part for name, part in selector.items() if part} if type(selector) is dict else selector
        for key in ("namespaceSelector", "objectSelector")
        if (selector := dig(hook, key))
    }
    return {key: value for key, value in (*selectors.items(), ("matchConditions", conditions)) if value}


def _parsed(text: str) -> Json:
    try:
        return orjson.loads(text)
    except ValueError:
        return text.strip()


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


KYVERNO = Predecessor(
    "Kyverno",
    _exclusions_in,
    _reported,
    _generated_for,
    _without_marks,
    namespace="kyverno",
    own_kind=("kyverno.io", "UpdateRequest"),
    hooks=tuple(
        f"{phase}.kyverno.svc-{how}" for phase in ("validate", "mutate") for how in ("fail", "ignore")
    ),
    generated_label=f"{_GENERATED}policy-name",
    generating_rule=lambda labels: labels.get(f"{_GENERATED}rule-name", ""),
    expiry_label="cleanup.kyverno.io/ttl",
)
