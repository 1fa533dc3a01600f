"""Refuses, with 404, any change in a namespace that does not exist. A terminating one passes.

Unlike NamespaceLifecycle, it also refuses deletions.

Differences from upstream:

- The apiserver gives that 404 itself, before it calls Gatehouse, while its own NamespaceLifecycle is on or
  the registration leaves out any namespace, as it does by default.
- Access reviews are outside the registration, so one in a missing namespace passes.
"""

from collections.abc import Iterator

from admission.cluster.door import Door
from admission.cluster.queries import NAMESPACES, Get
from admission.kube.read_paths import NOTHING
from admission.kube.review import Review
from admission.plugin import Plugin, Yielded
from admission.plugins.kit.config import NoConfig
from admission.plugins.kit.lookups import not_found
from admission.targets import WRITES, Target


def check(review: Review, config: NoConfig, door: Door) -> Iterator[Yielded]:
    if door.ask(Get("v1", "namespaces", "", review.namespace)) is None:
        yield from not_found("namespace", review.namespace, "metadata.namespace")


PLUGIN = Plugin(
    name="NamespaceExists",
    summary="Refuses changes in a namespace that does not exist.",
    config=NoConfig,
    targets=lambda _: [Target(subresource="*", operations=WRITES | {"DELETE"}, scope="Namespaced")],
    paths=lambda _: NOTHING,
    reads=lambda _: [NAMESPACES],
    validate=check,
    background=False,
)
