"""The Ready condition of each object, which `kubectl wait`, Argo CD and Flux read."""

from datetime import UTC, datetime, timedelta

from django.utils import timezone

from admission.base.limits import Deadline
from admission.base.wording import kube_time
from admission.cluster.api import MERGE_PATCH, Api, ApiError, path_of
from admission.policies.family import Audit
from admission.values import JsonObject, dig, dig_map
from portal.cluster_policies.audits import audits_of
from portal.cluster_policies.models import Applied
from portal.cluster_policies.reading import Found, Snapshot
from portal.clusters.models import Cluster
from portal.registration.models import Registration
from portal.store.releases import releases_in

WRITES_AT_ONCE = 100
"""The job shares its queue with the log. The rest follow in the next run."""
PENDING = "Pending"
PATIENCE = timedelta(seconds=10)
"""Before a policy is called pending. Argo CD takes a CEL kind that is not ready for degraded."""


def write_statuses(cluster: Cluster, api: Api, snapshot: Snapshot) -> bool:
    """Only those that differ, and False if some are left. A refusal is added to the snapshot's errors."""
    registered = Registration.objects.filter(cluster=cluster).values_list("release", flat=True).first()
    rows = {row.identity: row for row in Applied.objects.filter(cluster=cluster)}
    limits = {place: found.kind.crd.status.lists_violations for place, found in snapshot.objects.items()}
    audits = audits_of(cluster, {place: limit for place, limit in limits.items() if limit})
    young = releases_in(cluster).filter(since__range=(timezone.now() - PATIENCE, timezone.now()))
    on_their_way = set(young.values_list("number", flat=True))
    due, refusals, is_whole = [], [], True
    for place, found in snapshot.objects.items():
        if not found.has_status or place not in rows:
            continue
        ready = _condition(found, rows[place], registered, snapshot)
        if ready["reason"] == PENDING and rows[place].release in on_their_way:
            is_whole = False
        elif status := _new_status(found, ready, audits.get(place)):
            due.append((found, status))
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
            is_whole = False
            if error.status not in (404, 409):  # the next run sees what has become of it
                refusals.append(f"the status of {document.kind} {document.name} cannot be written: {error}")
    snapshot.errors += refusals[:1]
    return is_whole and len(due) <= WRITES_AT_ONCE


def _condition(found: Found, row: Applied, registered: int | None, snapshot: Snapshot) -> JsonObject:
    """Ready only once the apiserver sends its requests, so that the next one is sure to meet it."""
    if row.state != Applied.State.PUBLISHED:
        return {"status": "False", "reason": row.state, "message": row.message}
    if registered is None or registered < (row.release or 0):
        return {"status": "False", "reason": PENDING, "message": "it is published, and not yet registered"}
    if (defined := found.kind.defined_in(found.object)) and defined in snapshot.unserved:
        return {
            "status": "False",
            "reason": PENDING,
            "message": f"the CRD {defined.name} is not served yet",
        }
    return {"status": "True", "reason": "Succeeded", "message": "Ready"}


def _new_status(found: Found, ready: JsonObject, audit: Audit | None) -> JsonObject | None:
    shape, status = found.kind.crd.status, dig_map(found.object, "status")
    conditions = shape.conditions_in(status)
    old: JsonObject = next((one for one in conditions if dig(one, "type") == "Ready"), {})
    ready = {"type": "Ready", **ready, "observedGeneration": found.object["metadata"]["generation"]}
    own = shape.own_fields(found.object, ready, audit) if shape.own_fields else {}
    has_own = all(status.get(key) == value for key, value in own.items())
    if has_own and (ready.items() <= old.items() or (own and not old)):
        return None
    since = old.get("lastTransitionTime") if old.get("status") == ready["status"] else None
    ready["lastTransitionTime"] = since or kube_time(datetime.now(UTC))
    return own | shape.holding([ready, *(one for one in conditions if one is not old)])
