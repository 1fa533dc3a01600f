"""The status of the CEL kinds. Argo CD and Kyverno's columns read `conditionStatus`."""

from admission.policies.family import StatusShape
from admission.values import Json, JsonObject, dig, dig_list

_HOOKED = "WebhookConfigured"
_KYVERNOS = (_HOOKED, "RBACPermissionsGranted")
"""Left as Kyverno wrote them, they would speak of an old generation and of its own account for good."""


def _holding(conditions: list[Json]) -> JsonObject:
    """Kyverno's CRDs keep only `conditionStatus`; `kubectl wait --for=condition` reads only `conditions`."""
    ready, *others = conditions
    is_ready = ready["status"] == "True"
    hooked = ready | {"type": _HOOKED, "message": "Webhook configured." if is_ready else ready["message"]}
    listed = {"conditions": [ready, hooked, *(one for one in others if dig(one, "type") not in _KYVERNOS)]}
    return {**listed, "conditionStatus": {**listed, "ready": is_ready, "message": ready["message"]}}


STATUS = StatusShape(lambda status: dig_list(status, "conditionStatus", "conditions"), _holding)
