"""Replay on the objects that a cluster holds, each as if it were created now.

A draft meets each object as the log would store it, so neither its output nor its verdict tells a value.
"""

from collections.abc import Collection, Iterator

from admission.cluster.api import Api
from admission.engine.decision import new_decision_id
from admission.engine.release import Release
from admission.kube.kinds import ApiResource
from admission.kube.manifest_review import manifest_review
from admission.kube.review import Phase
from admission.releases.existing_objects import existing_objects
from admission.replay.calls import Call, Request
from admission.replay.comparing import Comparison
from admission.replay.tally import Tally
from admission.spool.record import Record
from admission.spool.redaction import Redactor
from admission.values import JsonObject


def replay_existing(
    api: Api, comparison: Comparison, namespaces: Collection[str] | None, checkpoint: JsonObject
) -> Iterator[JsonObject]:
    """Gives a checkpoint after each page, and may start from one. Raises LookupFailed if discovery fails.

    A checkpoint has the `tally` so far, and `not_listed`: why some resources could not be read.
    """
    current, draft = comparison.current, comparison.draft
    steps = (*draft.steps_not_in(current), *current.steps_not_in(draft))
    targets = {target for step in steps for rule in step.program.rules for target in rule.targets}
    tally, errors = Tally(), dict(checkpoint.get("not_listed", {}))
    if checkpoint:
        tally.add(checkpoint["tally"])
    redactor = Redactor(comparison.masks)
    last = checkpoint.get("namespace", "")
    for namespace in [""] if namespaces is None else sorted(n for n in namespaces if n and n >= last):
        resume = checkpoint.get("resume", "") if namespace == last else ""
        for batch in existing_objects(api, targets, namespace=namespace, resume=resume):
            if batch.error:
                errors[batch.resource.kind] = batch.error
            for obj in batch.objects:
                request = _request(obj, batch.resource, redactor, current.release)
                tally.count(request, comparison.change(request))
            yield {
                "tally": tally.to_json(),
                "not_listed": errors,
                "namespace": namespace,
                "resume": batch.token,
            }


def existing_summary(checkpoint: JsonObject) -> JsonObject:
    """The public form of the last checkpoint."""
    tally = Tally()
    if checkpoint:
        tally.add(checkpoint["tally"])
    return tally.summary() | {"not_listed": checkpoint.get("not_listed", {})}


def _request(obj: JsonObject, resource: ApiResource, redactor: Redactor, current: Release) -> Request:
    gvr = {"group": resource.group, "version": resource.version, "resource": resource.resource}
    review = manifest_review(obj, resource=gvr)
    request, redacted = redactor.masked_request(review, current)
    record = Record(request=request, redacted=redacted, results=[], patch=[], patch_redacted=False, facts={})
    return Request([Call(new_decision_id(), Phase.MUTATE, None, True, record)])
