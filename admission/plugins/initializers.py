"""Holds new pods back until outside controllers have done their work.

Each initializer becomes a scheduling gate on every new pod, in order. Its controller does its work and
removes the gate. That takes the verb `initialize` on `pods`, or a place in `users` or `groups`.
The config is an InitializerConfiguration.

Differences from upstream, whose `metadata.initializers` is gone:

- Only pods can be held. An initializer whose `rules` do not all match pods is refused on save, and one
  with no rules is for pods.
- A waiting pod is visible and counts against quota, and most of its spec is fixed. Other updates to it need
  no special right. Gates cannot be added to pods that exist.
- A pod with a `nodeName` cannot have gates. It is refused unless it is a mirror pod or its creator may
  `initialize`.
"""

from collections.abc import Iterator
from typing import Literal, Self

from pydantic import Field, model_validator

from admission.cluster.access import ACCESS_REVIEWS, may
from admission.cluster.door import Door
from admission.documents.schema import Spec
from admission.kube.read_paths import in_objects
from admission.kube.review import Review
from admission.plugin import Advice, Changed, Plugin, Yielded
from admission.plugins.kit.labels import is_qualified_name
from admission.plugins.kit.originals import AS_WRITTEN, Named, refuse_twins
from admission.plugins.kit.paths import MIRROR_MARK, writing
from admission.plugins.kit.pods import POD_WRITES, is_mirror
from admission.plugins.kit.subjects import Subjects
from admission.rule import Violation
from admission.values import JsonObject, dig, dig_list, with_value

_GATES = ("spec", "schedulingGates")


class ResourceRule(Spec):
    api_groups: tuple[str, ...] = Field(description='Must hold `""` or `*`.')
    api_versions: tuple[str, ...] = Field(description="Must hold `v1` or `*`.")
    resources: tuple[str, ...] = Field(description="Must hold `pods` or `*`. Other resources are not held.")

    @model_validator(mode="after")
    def _matches_pods(self) -> Self:
        wanted = ((self.api_groups, ""), (self.api_versions, "v1"), (self.resources, "pods"))
        if not all(name in listed or "*" in listed for listed, name in wanted):
            raise ValueError("this rule does not match pods, and only pods can be held back; remove it")
        return self


class Initializer(Spec):
    name: str = Field(description="The gate's name, such as `sidecar.example.com`.")
    rules: tuple[ResourceRule, ...] = Field((), description="Every one must match pods.")

    @model_validator(mode="after")
    def _can_name_a_gate(self) -> Self:
        if not is_qualified_name(self.name):
            raise ValueError(f"{self.name[:80]!r} cannot name a scheduling gate; write it like a label's key")
        return self


class Config(Subjects):
    api_version: Literal["admissionregistration.k8s.io/v1alpha1"] | None = Field(None, description=AS_WRITTEN)
    kind: Literal["InitializerConfiguration"] | None = Field(None, description=AS_WRITTEN)
    metadata: Named | None = Field(None, description=AS_WRITTEN)
    initializers: tuple[Initializer, ...] = Field((), description="In the order of their gates.")

    @model_validator(mode="after")
    def _no_twins(self) -> Self:
        refuse_twins("initializer", (one.name for one in self.initializers))
        return self


def add_gates(review: Review, config: Config, door: Door) -> Iterator[Yielded]:
    pod = review.subject
    if review.operation != "CREATE":
        return
    if not config.initializers:
        yield Advice("no pod is held back, as the config lists no `initializers`")
    elif not dig(pod, "spec", "nodeName") and (absent := _absent(pod, config)):
        yield Changed(with_value(pod, _GATES, [*dig_list(pod, *_GATES), *({"name": n} for n in absent)]))


def check(review: Review, config: Config, door: Door) -> Iterator[Violation]:
    skipped, place, fix = _absent(review.subject, config), "spec.schedulingGates", "leave the gate in place"
    if review.old_object:
        skipped = [name for name in skipped if name not in _absent(review.old_object, config)]
    elif dig(review.subject, "spec", "nodeName"):
        place, fix = "spec.nodeName", "choose the node by affinity"
    elif not door.enforcing:
        return  # the gates are absent only because this step added none
    if skipped and not _may_initialize(review, config, door):
        cause = f"{review.username or 'this user'} may not release a pod from {', '.join(skipped)}"
        yield Violation(cause, place, f"{fix}, or ask for the right to initialize pods")


def _may_initialize(review: Review, config: Config, door: Door) -> bool:
    pod = {"resource": "pods", "namespace": review.namespace, "name": review.name}
    return config.include(review.user) or may(review.user, door, "initialize", **pod)


def _absent(pod: JsonObject, config: Config) -> list[str]:
    gates = [dig(gate, "name") for gate in dig_list(pod, *_GATES)]
    return [one.name for one in config.initializers if one.name not in gates]


def _mirror(review: Review, config: Config) -> str | None:
    return "it is a mirror pod" if is_mirror(review.old_object or review.subject) else None


PLUGIN = Plugin(
    name="Initializers",
    summary="Holds new pods back with scheduling gates, until controllers release them.",
    config=Config,
    targets=lambda _: [POD_WRITES],
    paths=lambda _: (
        MIRROR_MARK
        | in_objects("spec.nodeName", "spec.schedulingGates")
        | writing(in_objects("spec.schedulingGates"))
    ),
    ignores=_mirror,
    reads=lambda _: [ACCESS_REVIEWS],
    mutate=add_gates,
    validate=check,
    needs_user=True,
    background=False,
)
