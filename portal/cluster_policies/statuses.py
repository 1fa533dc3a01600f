"""The Ready condition of each object, which `kubectl wait`, Argo CD and Flux read."""

from datetime import UTC, datetime

from admission.base.limits import Deadline
from admission.cluster.api import MERGE_PATCH, Api, ApiError, path_of
from admission.values import JsonObject, dig, dig_map
from portal.cluster_policies.models import Applied
from portal.cluster_policies.reading import Found, Snapshot
from portal.clusters.models import Cluster
from portal.registration.models import Registration

WRITES_AT_ONCE = 100
"""The job shares its queue with the log. The rest follow in the next run."""


def write_statuses(cluster: Cluster, api: Api, snapshot: Snapshot) -> None:
    """Only those that differ. A refusal is added to the snapshot's errors."""
    registered = Registration.objects.filter(cluster=cluster).values_list("release", flat=True).first()
    rows = {row.identity: row for row in Applied.objects.filter(cluster=cluster)}
    due = [
        (found, status)
        for place, found in snapshot.objects.items()
        if found.has_status
        and place in rows
        and (status := _new_status(found, _condition(rows[place], registered)))
    ]
    refusals = []
    for found, status in due[:WRITES_AT_ONCE]:
        document = found.document
        path = path_of(document.api_version, found.kind.resource, document.namespace, document.name)
        patch = {
            "metadata": {"resourceVersion": found.object["metadata"]["resourceVersion"]},
            "status": status,
        }
        try:
            api.call("PATCH", f"{path}/status", Deadline(), patch, content_type=MERGE_PATCH)
        except ApiError as error:
            if error.status not in (404, 409):  # the next run sees what has become of it
                refusals.append(f"the status of {document.kind} {document.name} cannot be written: {error}")
    snapshot.errors += refusals[:1]


def _condition(row: Applied, registered: int | None) -> JsonObject:
    """Ready only once the apiserver sends its requests, so that the next one is sure to meet it."""
    if row.state != Applied.State.PUBLISHED:
        return {"status": "False", "reason": row.state, "message": row.message}
    if registered is None or registered < (row.release or 0):
        return {"status": "False", "reason": "Pending", "message": "it is published, and not yet registered"}
    return {"status": "True", "reason": "Succeeded", "message": "Ready"}


def _new_status(found: Found, ready: JsonObject) -> JsonObject | None:
    shape = found.kind.crd.status
    conditions = shape.conditions_in(dig_map(found.object, "status"))
    old: JsonObject = next((one for one in conditions if dig(one, "type") == "Ready"), {})
    ready = {"type": "Ready", **ready, "observedGeneration": found.object["metadata"]["generation"]}
    if ready.items() <= old.items():
        return None
    since = old.get("lastTransitionTime") if old.get("status") == ready["status"] else None
    ready["lastTransitionTime"] = since or f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"
    return shape.holding([ready, *(one for one in conditions if one is not old)])
