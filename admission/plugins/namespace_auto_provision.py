"""Creates a missing namespace for the first object that is made in it. A dry run creates nothing.

The namespace stays even if a later step refuses the object.

Differences from upstream:

- The apiserver refuses such a request before it calls Gatehouse, unless its own NamespaceLifecycle is off and
  the registration leaves out no namespace. So Gatehouse must run outside the cluster and be set to
  [exclude no namespace](registration.md#flags), not even `kube-system` and `kube-node-lease`.
- A failure to create the namespace follows the step's failure policy. Upstream answers 403.
"""

from collections.abc import Iterator

import orjson

from admission.cluster.door import Door
from admission.cluster.queries import NAMESPACES, Get, Read, Write
from admission.kube.read_paths import NOTHING
from admission.kube.review import Review
from admission.plugin import Advice, Plugin, Yielded
from admission.plugins.kit.config import NoConfig
from admission.targets import Target


def provide(review: Review, config: NoConfig, door: Door) -> Iterator[Yielded]:
    name = review.namespace
    if door.ask(Get("v1", "namespaces", "", name)) is None:
        body = orjson.dumps({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}).decode()
        door.write(Write("v1", "namespaces", "", name, body))
        if not door.may_write:
            yield Advice(f"the namespace {name!r} would be created")


PLUGIN = Plugin(
    name="NamespaceAutoProvision",
    summary="Creates a missing namespace when something is made in it.",
    config=NoConfig,
    targets=lambda _: [Target(subresource="*", operations=frozenset({"CREATE"}), scope="Namespaced")],
    paths=lambda _: NOTHING,
    reads=lambda _: [NAMESPACES, Read("v1", "namespaces", verb="create")],
    mutate=provide,
    background=False,
    writes=True,
)
