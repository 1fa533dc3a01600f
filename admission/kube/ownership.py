"""Which workload an object belongs to, as far as the object itself tells."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from admission.kube.read_paths import ReadPaths, in_objects
from admission.kube.review import Origin, Review
from admission.kube.selectors import labels_of
from admission.kube.service_accounts import split_account
from admission.kube.workloads import TEMPLATE_PATHS
from admission.values import Json, JsonObject, dig, dig_list

_MAKERS_OF_REPLICA_SETS = {
    "pod-template-hash": ("apps", "Deployment"),
    "rollouts-pod-template-hash": ("argoproj.io", "Rollout"),
}
"""By the label that holds the last part of the ReplicaSet's name."""

# A CronJob names each Job for its minute since 1970. A date such as 20270331 is a smaller number.
_SCHEDULED_JOB = re.compile(r"(.+)-(2[7-9][0-9]{6}|[3-9][0-9]{7})")
_RANDOM_ENDING = re.compile(r"[bcdfghjklmnpqrstvwxz2456789]{5}")
_MAX_GENERATE_NAME = 58

OWNERSHIP_PATHS = ReadPaths(frozenset({("userInfo", "username")})) | in_objects(
    *("metadata.name", "metadata.generateName", "metadata.ownerReferences"),
    *(f"metadata.labels.{label}" for label in _MAKERS_OF_REPLICA_SETS),
)


class Workload(NamedTuple):
    """It has a name or, if the apiserver makes one up each time, a `generate_name`."""

    group: str
    kind: str
    name: str = ""
    generate_name: str = ""

    @property
    def makes_pods(self) -> bool:
        """Whether it is one of Kubernetes' own controllers."""
        return self.kind != "Pod" and (self.group, self.kind) in TEMPLATE_PATHS

    def is_same(self, other: "Workload") -> bool:
        if (self.group, self.kind) != (other.group, other.kind):
            return False
        if self.name:
            return self.name == other.name
        if not other.name:
            return self.generate_name == other.generate_name
        return _is_generated(other.name, self.generate_name)


def belongs_to(workload: Workload, review: Review) -> bool:
    """Whether the request is about that workload, or about something that it makes."""
    return any(map(workload.is_same, (_itself(review), *owners_of(review))))


def workload_of(review: Review) -> Workload:
    """What stays the same from one rollout to the next, and can be told from each Pod that comes of it."""
    itself, owners = _itself(review), owners_of(review)
    # The Pods of an operator's Deployment name that Deployment, and not the operator's resource.
    is_of_a_rollout = (
        itself.kind == "ReplicaSet" and labels_of(review.subject).keys() & _MAKERS_OF_REPLICA_SETS
    )
    if owners and (owners[0].makes_pods or is_of_a_rollout or not itself.makes_pods):
        return owners[-1]
    if itself.generate_name and (not itself.name or _is_generated(itself.name, itself.generate_name)):
        return itself._replace(name="")
    return itself._replace(generate_name="")


def name_or_stand_in(review: Review) -> str:
    """Until the apiserver has made up a name's ending, text that only a wildcard matches stands for it."""
    itself = _itself(review)
    return itself.name or (itself.generate_name and itself.generate_name[:_MAX_GENERATE_NAME] + "\0" * 5)


def _itself(review: Review) -> Workload:
    generate_name = str(dig(review.subject, "metadata", "generateName") or "")
    return Workload(review.route.group, review.route.kind, review.name, generate_name)


def owners_of(review: Review) -> list[Workload]:
    """Anybody can write an owner reference, so one counts only if it was there or a controller sets it."""
    owners = list(_named_owners(review.old_object or review.subject))
    if not owners or review.operation != "CREATE" or review.origin is not Origin.APISERVER:
        return owners
    namespace, _ = split_account(review.username)
    is_built_in = namespace == "kube-system" or review.username == "system:kube-controller-manager"
    return owners if is_built_in or (namespace and not owners[0].makes_pods) else []


def controller_of(obj: Json) -> JsonObject:
    """Its owner reference to a controller, unchecked. It is empty if there is none."""
    references = dig_list(obj, "metadata", "ownerReferences")
    return next((one for one in references if dig(one, "controller") is True), {})


def _named_owners(obj: JsonObject) -> Iterator[Workload]:
    """Its controller, and then that one's controller where the name shows it."""
    if not (reference := controller_of(obj)):
        return
    group = str(reference.get("apiVersion")).rpartition("/")[0]
    yield (owner := Workload(group, str(reference.get("kind")), str(reference.get("name"))))
    if (owner.group, owner.kind) == ("batch", "Job") and (scheduled := _SCHEDULED_JOB.fullmatch(owner.name)):
        yield Workload("batch", "CronJob", scheduled[1])
    if (owner.group, owner.kind) == ("apps", "ReplicaSet"):
        name, _, ending = owner.name.rpartition("-")
        for label, maker in _MAKERS_OF_REPLICA_SETS.items():
            if labels_of(obj).get(label) == ending:
                yield Workload(*maker, name)


def _is_generated(name: str, generate_name: str) -> bool:
    beginning = generate_name[:_MAX_GENERATE_NAME]
    return name.startswith(beginning) and bool(_RANDOM_ENDING.fullmatch(name, len(beginning)))
