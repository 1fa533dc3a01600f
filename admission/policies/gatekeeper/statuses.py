"""The status of Gatekeeper's objects: what Gatehouse writes there, and what Gatekeeper's audit wrote."""

from admission.policies.family import Audit, Objection, StatusShape
from admission.values import JsonObject, dig, dig_list, dig_map

MOST_LISTED = 20
"""Gatekeeper's default."""

_MESSAGE_LENGTH = 256
_ACTIONS = {"enforce": "deny", "warn": "warn", "audit": "dryrun"}


def _by_pod(ready: JsonObject, **fields: object) -> JsonObject:
    """Gatekeeper has an entry for each of its pods. One stands for all of ours."""
    entry = {"id": "gatehouse", "observedGeneration": ready["observedGeneration"], **fields}
    return {"byPod": [entry]}


def _errors(ready: JsonObject, key: str) -> JsonObject:
    return (
        {} if ready["status"] == "True" else {"errors": [{key: ready["reason"], "message": ready["message"]}]}
    )


def _of_template(obj: JsonObject, ready: JsonObject, audit: Audit | None) -> JsonObject:
    # An edit that is refused leaves the kind as it was.
    created = ready["status"] == "True" or dig(obj, "status", "created") is True
    return {"created": created, **_by_pod(ready, **_errors(ready, "code"))}


def _of_constraint(obj: JsonObject, ready: JsonObject, audit: Audit | None) -> JsonObject:
    status = _by_pod(ready, enforced=ready["status"] == "True", **_errors(ready, "code"))
    if audit is None:
        return status
    violations = [_as_written(one) for one in audit.listed] or None  # a null removes the field
    return status | {"auditTimestamp": audit.time, "totalViolations": audit.total, "violations": violations}


def _of_mutator(obj: JsonObject, ready: JsonObject, audit: Audit | None) -> JsonObject:
    return _by_pod(ready, enforced=ready["status"] == "True", **_errors(ready, "type"))


def _of_other(obj: JsonObject, ready: JsonObject, audit: Audit | None) -> JsonObject:
    return _by_pod(ready, **_errors(ready, "type"))


def _as_written(objection: Objection) -> JsonObject:
    fields = objection._asdict()
    fields["enforcementAction"] = _ACTIONS.get(fields.pop("mode"), "dryrun")
    if len(objection.message) > _MESSAGE_LENGTH:
        fields["message"] = f"{objection.message[: _MESSAGE_LENGTH - 3]}..."
    return {key: value for key, value in fields.items() if value or key != "namespace"}


def audit_in(constraint: JsonObject) -> Audit | None:
    """None until Gatekeeper has audited it. A status that Gatehouse wrote says nothing of Gatekeeper."""
    status = dig_map(constraint, "status")
    if not status.get("auditTimestamp") or [dig(one, "id") for one in dig_list(status, "byPod")] == [
        "gatehouse"
    ]:
        return None
    listed = tuple(
        Objection._make(str(dig(one, field) or "") for field in Objection._fields)
        for one in dig_list(status, "violations")
    )
    total = status.get("totalViolations")
    return Audit(str(status["auditTimestamp"]), total if type(total) is int else len(listed), listed)


TEMPLATE = StatusShape(own_fields=_of_template)
CONSTRAINT = StatusShape(own_fields=_of_constraint, lists_violations=MOST_LISTED)
MUTATOR = StatusShape(own_fields=_of_mutator)
OTHER = StatusShape(own_fields=_of_other)
