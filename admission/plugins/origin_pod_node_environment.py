"""Adds its project's node selector to a new Pod, and refuses a Pod that contradicts it.

The selector is the Namespace's annotation `openshift.io/node-selector`, even if that is empty, and otherwise
`defaultNodeSelector`, from the master config's `projectConfig`. Both are written `key=value,key=value`; a
malformed annotation is the step's error. A DaemonSet's Pods are pinned too, so list such namespaces in
`ignoredNamespaces`.

As in OpenShift 4:

- A Namespace with `scheduler.alpha.kubernetes.io/node-selector` is left to PodNodeSelector.
- A Pod that has lost a pair by the time it is validated is refused.
- A Pod with a `nodeName` is refused unless that Node exists and fits the selector.
"""

from collections.abc import Iterator
from typing import Annotated, Literal

from pydantic import Field, field_validator

from admission.cluster.door import Door
from admission.cluster.queries import NAMESPACES, Get, Read
from admission.kube.read_paths import in_objects
from admission.kube.review import Origin, Review
from admission.kube.selectors import labels_of
from admission.plugin import Changed, Plugin, Yielded
from admission.plugins.kit.labels import parse_pairs
from admission.plugins.kit.lookups import namespace_setting
from admission.plugins.kit.namespaces import IgnoringConfig, ignored_namespace
from admission.plugins.kit.openshift import KIND, ConfigFile
from admission.plugins.kit.paths import writing
from admission.plugins.kit.pods import NEW_PODS
from admission.rule import Violation
from admission.values import JsonObject, dig, dig_map, format_path, with_value

ANNOTATION = "openshift.io/node-selector"
_KUBERNETES_ANNOTATION = "scheduler.alpha.kubernetes.io/node-selector"
_PATH = ("spec", "nodeSelector")


class Config(IgnoringConfig, ConfigFile):
    kind: Annotated[Literal["ProjectConfig"] | None, KIND] = None
    default_node_selector: str = Field("", description="For Namespaces without the annotation.")

    @field_validator("default_node_selector")
    @classmethod
    def _parses(cls, text: str) -> str:
        parse_pairs(text)
        return text


def add_selector(review: Review, config: Config, door: Door) -> Iterator[Yielded]:
    own, required = dig_map(review.object, *_PATH), _required(review, config, door)
    merged = required | own
    yield from _departures(merged, required, review.namespace)
    if merged != own:
        yield Changed(with_value(review.object, _PATH, merged))


def check(review: Review, config: Config, door: Door) -> Iterator[Violation]:
    own, required = dig_map(review.object, *_PATH), _required(review, config, door)
    # A step that does not enforce has added nothing, which is not a new pod's fault.
    if door.enforcing or review.origin is Origin.SCAN:
        yield from _departures(own, required, review.namespace)
    if required and (name := dig(review.object, "spec", "nodeName")):
        node = door.ask(Get("v1", "nodes", "", str(name)))
        if not required.items() <= labels_of(node).items():
            pairs = ",".join(map("=".join, required.items()))
            cause = f"the node {name!r} {f'lacks the labels {pairs}' if node else 'does not exist'}"
            yield Violation(cause, "spec.nodeName", "remove it, or name one of this namespace's nodes")


def _required(review: Review, config: Config, door: Door) -> JsonObject:
    if namespace_setting(review, door, _KUBERNETES_ANNOTATION, str) is not None:
        return {}
    annotated = namespace_setting(review, door, ANNOTATION, parse_pairs)
    return parse_pairs(config.default_node_selector) if annotated is None else annotated


def _departures(selector: JsonObject, required: JsonObject, namespace: str) -> Iterator[Violation]:
    for key, value in sorted(required.items()):
        if selector.get(key) != value:
            cause = f"the namespace {namespace!r} runs its pods on nodes with {key}={value}"
            yield Violation(cause, format_path((*_PATH, key)), f"set it to {value!r}")


PLUGIN = Plugin(
    name="OriginPodNodeEnvironment",
    summary="Keeps a project's Pods on its nodes.",
    config=Config,
    targets=lambda _: [NEW_PODS],
    paths=lambda _: (
        in_objects("spec.nodeSelector", "spec.nodeName") | writing(in_objects("spec.nodeSelector"))
    ),
    ignores=ignored_namespace,
    reads=lambda _: [NAMESPACES, Read("v1", "nodes")],
    mutate=add_selector,
    validate=check,
)
