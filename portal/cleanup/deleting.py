"""The one place that deletes: it judges the object as it is now, and deletes no other version of it."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field

from admission.base.errors import LookupFailed
from admission.base.limits import Deadline
from admission.cluster.api import Api, ApiError, path_of
from admission.cluster.queries import AnswerSource
from admission.engine.decide import decide
from admission.engine.decision import Decision, Result
from admission.engine.release import Release
from admission.kube.kinds import ApiResource
from admission.rule import Mode, Status
from admission.spool.redaction import Redactor
from admission.values import JsonObject, dig
from portal.cleanup.candidates import JUDGING_SECONDS, deciding_result, may_go, review_of
from portal.cleanup.models import Deletion
from portal.clusters.context import ClusterContext
from portal.clusters.models import Cluster

DELETE_SECONDS = 40.0
"""Admission alone may take 30."""
TRIES = 3
MAX_DETAIL = 1000


class Refused(Exception):
    """The object was not deleted. The text is safe to store."""


@dataclass
class Deleter:
    context: ClusterContext
    api: Api
    lookups: AnswerSource
    """They must not be cached."""
    redactor: Redactor
    rate: float
    _next: float = field(default=0.0, init=False)

    def delete(self, record: Deletion, resource: ApiResource, in_force: Callable[[], Release]) -> bool:
        """Saves the record if it deletes the object. `in_force` gives the policy as it is by now."""
        path = _path(record)
        for _ in range(TRIES):
            time.sleep(max(0.0, self._next - time.monotonic()))
            self._next = time.monotonic() + 1 / self.rate
            release = in_force()
            obj = self._read(path)
            if obj is None or not may_go(obj, resource, self.context.options.exclusions):
                return False
            decision = decide(
                release, review_of(obj, resource), self.lookups, deadline=Deadline(JUDGING_SECONDS)
            )
            if (result := deciding_result(decision)) is None:
                return False
            if result.status is not Status.PASS:
                raise Refused(self.cause(decision, result))
            if result.mode is not Mode.ENFORCE or not result.rule.deleting:
                return False
            record.release, record.uid = release.number, obj["metadata"]["uid"]
            record.resource_version = obj["metadata"]["resourceVersion"]
            try:
                self._send(record, result.rule.deleting.propagation(obj))
            except ApiError as error:
                if error.status not in (404, 409):
                    raise Refused(self._refusal(error, obj)) from None
            else:
                return True
        raise Refused("it kept changing while it was judged")

    def cause(self, decision: Decision, result: Result) -> str:
        is_secret = decision.review.route.kind == "Secret" or decision.facts.secret_reads
        if result.status is Status.ERROR and (is_secret or self.redactor.redact(decision, None).exposed):
            return "the policy failed; the details may quote a masked value, and are withheld"
        return result.outcome.message[:MAX_DETAIL]

    def _read(self, path: str) -> JsonObject | None:
        try:
            return self.api.get(path, Deadline())
        except ApiError as error:
            raise Refused(str(error)[:MAX_DETAIL]) from None

    def _send(self, record: Deletion, propagation: str) -> None:
        """The record comes first, so that no crash can leave a deletion without one."""
        options = {
            "apiVersion": "v1",
            "kind": "DeleteOptions",
            "preconditions": {"uid": record.uid, "resourceVersion": record.resource_version},
            **({"propagationPolicy": propagation} if propagation else {}),
        }
        record.state = Deletion.State.REQUESTED
        record.save()
        try:
            self.api.call("DELETE", _path(record), Deadline(DELETE_SECONDS), options)
        except ApiError as error:
            if error.status != 504:  # after a timeout it may yet be carried out
                record.delete()
                raise
            raise LookupFailed(str(error)) from None
        record.state = Deletion.State.DELETED
        record.save(update_fields=("state",))

    def _refusal(self, error: ApiError, obj: JsonObject) -> str:
        """Another webhook's refusal may repeat the object's values. That of RBAC names none."""
        if "cannot delete resource" not in str(error) and self.redactor.masks.paths_in(obj):
            return f"the apiserver answered {error.status}; the details may quote a masked value"
        return str(error)[:MAX_DETAIL]


def settle_requests(cluster: Cluster, api: Api, policy: str) -> None:
    """Finds out what became of the deletions whose answer was lost."""
    for record in Deletion.objects.filter(cluster=cluster, policy=policy, state=Deletion.State.REQUESTED):
        try:
            obj = api.get(_path(record), Deadline())
        except ApiError:
            continue
        if dig(obj, "metadata", "uid") == record.uid and not dig(obj, "metadata", "deletionTimestamp"):
            record.delete()
        else:
            record.state = Deletion.State.DELETED
            record.detail = "The apiserver's answer was lost, and the object was gone afterwards."
            record.save()


def _path(record: Deletion) -> str:
    return path_of(record.api_version, record.resource, record.namespace, record.name)
