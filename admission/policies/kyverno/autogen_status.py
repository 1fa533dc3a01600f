"""Keep `status.autogen`, which tells the controllers that a policy for Pods also covers."""

from collections.abc import Callable

from admission.base.errors import Invalid
from admission.values import Json, JsonObject, dig, dig_list, dig_map


def autogen_field(
    policy: JsonObject, ready: JsonObject, describe: Callable[[JsonObject], JsonObject]
) -> JsonObject:
    """The merge patch that brings it up to date. Empty if it is, or if this spec is not in force."""
    if ready["status"] != "True":
        return {}
    try:
        wanted = describe(policy)
    except Invalid:
        return {}  # it has changed since it was published, and the next look will say so
    status = dig_map(policy, "status")
    conditions = dig_list(status, "conditions") or dig_list(status, "conditionStatus", "conditions")
    is_current = any(ready.items() <= dig_map(one).items() for one in conditions)
    if is_current and _holds(status.get("autogen"), wanted):
        return {}
    return {"autogen": _replacing(status.get("autogen"), wanted)}


def _holds(stored: Json, wanted: Json) -> bool:
    """Kyverno's CRDs fill in defaults, even in a status."""
    if type(wanted) is dict:
        return type(stored) is dict and all(_holds(stored.get(key), one) for key, one in wanted.items())
    if type(wanted) is list:
        return type(stored) is list and len(stored) == len(wanted) and all(map(_holds, stored, wanted))
    return bool(stored == wanted)


def _replacing(stored: Json, wanted: Json) -> Json:
    if type(stored) is not dict or type(wanted) is not dict:
        return wanted
    return dict.fromkeys(stored) | {key: _replacing(dig(stored, key), one) for key, one in wanted.items()}
