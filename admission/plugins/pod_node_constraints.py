"""Lets only users who may `create` `pods/binding` choose a Pod's node.

Choosing is setting `nodeName`, or a `nodeSelector` key that is on the list. New Pods are checked, and so is
every write of a workload but a DaemonSet, even one that leaves the choice as it was. A controller's Pods are
judged as that controller, which needs the right too. A node may create its own mirror Pods.

Differences from upstream:

- `checkNodeAffinity` closes the other way to the same placement.
- An update that only removes finalizers passes.
- It also runs with no config, for `nodeName` alone.
"""

from collections.abc import Iterator
from typing import Annotated, Literal

from pydantic import Field

from admission.cluster.access import ACCESS_REVIEWS, may
from admission.cluster.door import Door
from admission.kube.finalizers import only_removes_finalizers
from admission.kube.read_paths import in_objects
from admission.kube.review import Review
from admission.plugin import Plugin
from admission.plugins.kit.openshift import KIND, ConfigFile
from admission.plugins.kit.paths import MIRROR_MARK, in_templates
from admission.plugins.kit.pod_makers import POD_PATHS
from admission.plugins.kit.pods import NEW_PODS, is_mirror, maps_at
from admission.rule import Violation
from admission.targets import Target
from admission.values import JsonObject, Path, dig, dig_list, dig_map, format_path

_AFFINITY = ("spec", "affinity", "nodeAffinity")


class Config(ConfigFile):
    kind: Annotated[Literal["PodNodeConstraintsConfig"] | None, KIND] = None
    node_selector_label_blacklist: tuple[str, ...] = Field((), description="Label keys that take the right.")
    check_node_affinity: bool = Field(
        False, description="Also guard node affinity that uses one of those keys, or a node's name."
    )


def check(review: Review, config: Config, door: Door) -> Iterator[Violation]:
    root = POD_PATHS[review.route.group, review.route.resource]
    choices = list(_choices(dig_map(review.object, *root), config))
    if choices and not may(
        review.user, door, "create", resource="pods", subresource="binding", namespace=review.namespace
    ):
        for path in choices:
            cause = "choosing nodes in this way takes the right to create pods/binding"
            yield Violation(cause, format_path((*root, *path)), "remove it, or ask for that right")


def _choices(pod: JsonObject, config: Config) -> Iterator[Path]:
    listed = config.node_selector_label_blacklist
    if dig(pod, "spec", "nodeName"):
        yield "spec", "nodeName"
    for key in sorted(dig_map(pod, "spec", "nodeSelector").keys() & listed):
        yield "spec", "nodeSelector", key
    for path, term in _affinity_terms(pod) if config.check_node_affinity else ():
        yield from ((*path, *at) for at, one in maps_at(term, "matchExpressions") if one.get("key") in listed)
        yield from ((*path, *at) for at, _ in maps_at(term, "matchFields"))


def _affinity_terms(pod: JsonObject) -> Iterator[tuple[Path, JsonObject]]:
    yield from maps_at(pod, *_AFFINITY, "requiredDuringSchedulingIgnoredDuringExecution", "nodeSelectorTerms")
    for path, weighted in maps_at(pod, *_AFFINITY, "preferredDuringSchedulingIgnoredDuringExecution"):
        yield (*path, "preference"), dig_map(weighted, "preference")


def _ignores(review: Review, config: Config) -> str | None:
    if (
        review.route.resource == "pods"
        and is_mirror(review.subject)
        and review.username == f"system:node:{dig(review.object, 'spec', 'nodeName')}"
        and "system:nodes" in dig_list(review.user, "groups")
    ):
        return "it is the node's own mirror pod"
    return "the update only removes finalizers" if only_removes_finalizers(review) else None


PLUGIN = Plugin(
    name="PodNodeConstraints",
    summary="Lets only authorised users choose a Pod's node.",
    config=Config,
    targets=lambda _: [
        NEW_PODS,
        *(
            Target(group=group, resource=name)
            for group, name in POD_PATHS
            if name not in ("pods", "daemonsets")
        ),
    ],
    paths=lambda _: (
        MIRROR_MARK
        | in_templates(
            in_objects("spec.nodeName", "spec.nodeSelector", "spec.affinity.nodeAffinity"),
            *POD_PATHS.values(),
        )
    ),
    ignores=_ignores,
    reads=lambda _: [ACCESS_REVIEWS],
    needs_user=True,
    background=False,
    validate=check,
)
