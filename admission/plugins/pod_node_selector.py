"""Adds its namespace's node selector to a new Pod, and refuses a Pod that contradicts it.

The selector is the Namespace's annotation `scheduler.alpha.kubernetes.io/node-selector`, even if that is
empty, and otherwise the cluster's default. Where a namespace has a whitelist, every pair of the Pod's
selector must be in it. `nodeName` and node affinity are not checked.

```yaml
podNodeSelectorPluginConfig:
  clusterDefaultNodeSelector: pool=general
  payments: pool=pci,disk=ssd
```

Unlike upstream, a malformed selector in the config is refused on save. One in an annotation is the step's
error.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field

from admission.cluster.door import Door
from admission.cluster.queries import NAMESPACES
from admission.documents.schema import Spec
from admission.kube.read_paths import in_objects
from admission.kube.review import Review
from admission.plugin import Changed, Plugin, Yielded
from admission.plugins.kit.labels import parse_pairs
from admission.plugins.kit.lookups import namespace_setting
from admission.plugins.kit.paths import writing
from admission.plugins.kit.pods import NEW_PODS
from admission.rule import Violation
from admission.values import JsonObject, dig_map, format_path, with_value

ANNOTATION = "scheduler.alpha.kubernetes.io/node-selector"
_DEFAULT = "clusterDefaultNodeSelector"
_PATH = ("spec", "nodeSelector")


def _parses(text: str) -> str:
    parse_pairs(text)
    return text


Selector = Annotated[str, BeforeValidator(lambda text: "" if text is None else text), AfterValidator(_parses)]


class Config(Spec):
    pod_node_selector_plugin_config: dict[str, Selector] = Field(
        default_factory=dict,
        description=f"Under `{_DEFAULT}`, the default selector; under a namespace's name, its whitelist.",
    )

    @cached_property
    def selectors(self) -> dict[str, dict[str, str]]:
        return {name: parse_pairs(text) for name, text in self.pod_node_selector_plugin_config.items()}


def add_selector(review: Review, config: Config, door: Door) -> Iterator[Yielded]:
    own, required = dig_map(review.object, *_PATH), _required(review, config, door)
    merged = required | own
    yield from _violations(merged, required, review.namespace, config)
    if merged != own:
        yield Changed(with_value(review.object, _PATH, merged))


def check(review: Review, config: Config, door: Door) -> Iterator[Violation]:
    own = dig_map(review.object, *_PATH)
    return _violations(own, _required(review, config, door), review.namespace, config)


def _required(review: Review, config: Config, door: Door) -> JsonObject:
    annotated = namespace_setting(review, door, ANNOTATION, parse_pairs)
    return config.selectors.get(_DEFAULT, {}) if annotated is None else annotated


def _violations(
    selector: JsonObject, required: JsonObject, namespace: str, config: Config
) -> Iterator[Violation]:
    whitelist = config.selectors.get(namespace)
    for key, value in sorted(selector.items()):
        place = format_path((*_PATH, key))
        if required.get(key, value) != value:
            cause = f"the namespace {namespace!r} runs its pods on nodes with {key}={required[key]}"
            yield Violation(cause, place, "remove this key")
        elif whitelist and whitelist.get(key) != value:
            listed = ", ".join(map("=".join, whitelist.items()))
            cause = f"{key}={value} is not in the whitelist of the namespace {namespace!r}"
            yield Violation(cause, place, f"use only {listed}")


PLUGIN = Plugin(
    name="PodNodeSelector",
    summary="Keeps a namespace's Pods on its nodes.",
    config=Config,
    targets=lambda _: [NEW_PODS],
    paths=lambda _: in_objects("spec.nodeSelector") | writing(in_objects("spec.nodeSelector")),
    reads=lambda _: [NAMESPACES],
    mutate=add_selector,
    validate=check,
)
