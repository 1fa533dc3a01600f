"""What `kubectl create job --from=cronjob/NAME` starts.

Its owner reference is a user's word, so such a Job is the CronJob's only if it runs the very same thing.
"""

from admission.base.errors import LookupFailed
from admission.cluster.door import Door
from admission.cluster.queries import Get
from admission.kube.ownership import Workload, controller_of, owners_of
from admission.kube.review import Review
from admission.values import Json, JsonObject, dig, dig_map, same, without

_JOB_DEFAULTS = {
    "parallelism": (1,),
    "completions": (1,),
    "backoffLimit": (6, 2**31 - 1),
    "completionMode": ("NonIndexed",),
    "suspend": (False,),
    "manualSelector": (False,),
    "podReplacementPolicy": ("TerminatingOrFailed", "Failed"),
}
"""The apiserver sets these in a Job, and not in a CronJob's template."""
_JOB_LABELS = [
    f"{prefix}{key}" for prefix in ("", "batch.kubernetes.io/") for key in ("controller-uid", "job-name")
]
_BY_HAND = "cronjob.kubernetes.io/instantiate"


def is_run_by_hand(cron_job: Workload, review: Review, door: Door) -> bool:
    """Whether the request is about such a Job or its Pod. If that cannot be looked up, it is not."""
    if (cron_job.group, cron_job.kind) != ("batch", "CronJob") or not cron_job.name:
        return False
    try:
        job = _job_of(review, door)
        owner = controller_of(job)
        if job is None or (owner.get("kind"), owner.get("name")) != ("CronJob", cron_job.name):
            return False
        stored = door.ask(Get("batch/v1", "cronjobs", review.namespace, cron_job.name))
    except LookupFailed:
        return False
    return _is_its(owner, stored) and _is_made_from(job, dig_map(stored, "spec", "jobTemplate"))


def _job_of(review: Review, door: Door) -> JsonObject | None:
    if (review.route.group, review.route.kind) == ("batch", "Job"):
        return review.subject
    owner = next(iter(owners_of(review)), None)
    if owner is None or (owner.group, owner.kind) != ("batch", "Job"):
        return None
    job: JsonObject | None = door.ask(Get("batch/v1", "jobs", review.namespace, owner.name))
    return job if _is_its(controller_of(review.old_object or review.subject), job) else None


def _is_its(reference: JsonObject, obj: Json) -> bool:
    return obj is not None and reference.get("uid") == dig(obj, "metadata", "uid")


def _is_made_from(job: JsonObject, template: JsonObject) -> bool:
    spec, wanted = dig_map(job, "spec"), dig_map(template, "spec")
    # Without `manualSelector`, the apiserver makes the selector.
    added = without(spec, *wanted, "selector")
    # A Job with no labels gets those of its pods.
    with_pod_labels = _own_marks(wanted.get("template"))[0], _own_marks(template)[1]
    return (
        all(value in _JOB_DEFAULTS.get(key, ()) for key, value in added.items())
        and all(same(spec.get(key), value) for key, value in without(wanted, "template").items())
        and same(dig(spec, "template", "spec"), dig(wanted, "template", "spec"))
        and _own_marks(job) in (_own_marks(template), with_pod_labels)
        and _own_marks(spec.get("template")) == _own_marks(wanted.get("template"))
    )


def _own_marks(obj: Json) -> tuple[JsonObject, JsonObject]:
    labels, annotations = (dig_map(obj, "metadata", key) for key in ("labels", "annotations"))
    return without(labels, *_JOB_LABELS), without(annotations, _BY_HAND)
