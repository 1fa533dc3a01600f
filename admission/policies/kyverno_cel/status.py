"""The status of the CEL kinds. Argo CD and Kyverno's columns read `conditionStatus`."""

from dataclasses import replace

from admission.policies.family import Audit, StatusShape
from admission.policies.kyverno.autogen_status import autogen_field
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


def _autogen(policy: JsonObject, ready: JsonObject, _: Audit | None) -> JsonObject:
    from admission.policies.kyverno_cel.autogen import describe  # every command would wait for its models

    return autogen_field(policy, ready, describe)


STATUS = StatusShape(lambda status: dig_list(status, "conditionStatus", "conditions"), _holding)
WITH_AUTOGEN = replace(STATUS, own_fields=_autogen)
