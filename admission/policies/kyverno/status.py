"""What `kubectl get` prints for a ClusterPolicy or Policy, and the status that it is read from."""

from admission.policies.family import Audit, StatusShape
from admission.policies.kyverno.autogen_status import autogen_field
from admission.values import JsonObject, dig, dig_list

_COUNTED = {
    "validate": "Validate",
    "mutate": "Mutate",
    "generate": "Generate",
    "verifyImages": "Verify Images",
}

COLUMNS: tuple[JsonObject, ...] = (
    {"name": "Admission", "type": "boolean", "jsonPath": ".spec.admission"},
    {"name": "Background", "type": "boolean", "jsonPath": ".spec.background"},
    {"name": "Failure Policy", "type": "string", "jsonPath": ".spec.failurePolicy", "priority": 1},
    *(
        {"name": title, "type": "integer", "jsonPath": f".status.rulecount.{body.lower()}", "priority": 1}
        for body, title in _COUNTED.items()
    ),
)


def _fields(policy: JsonObject, ready: JsonObject, _: Audit | None) -> JsonObject:
    written = [
        rule
        for rule in dig_list(policy, "spec", "rules")
        if not str(dig(rule, "name")).startswith("autogen-")
    ]
    counts = {body.lower(): sum(bool(dig(rule, body)) for rule in written) for body in _COUNTED}
    return {"ready": ready["status"] == "True", "rulecount": counts} | autogen_field(
        policy, ready, _extensions
    )


def _extensions(policy: JsonObject) -> JsonObject:
    from admission.policies.kyverno.autogen import describe  # every command would wait for its models

    return describe(policy)


STATUS = StatusShape(own_fields=_fields)
