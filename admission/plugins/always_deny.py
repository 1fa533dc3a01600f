"""Refuses every request, from any user. In a chain with a narrow scope, it is a change freeze.

Unlike upstream, it spares what the registration leaves out, the webhook configurations themselves, and an
update that only removes finalizers. With no scope it also stops nodes from reporting their status.
"""

from collections.abc import Iterator

from admission.cluster.door import Door
from admission.kube.read_paths import NOTHING
from admission.kube.review import Review
from admission.plugin import Plugin
from admission.plugins.kit.config import NoConfig
from admission.rule import Violation
from admission.targets import EVERYTHING


def refuse(review: Review, config: NoConfig, door: Door) -> Iterator[Violation]:
    yield Violation("every change is refused here", fix="ask an administrator for an exception")


PLUGIN = Plugin(
    name="AlwaysDeny",
    summary="Refuses every request.",
    config=NoConfig,
    targets=lambda _: [EVERYTHING],
    paths=lambda _: NOTHING,
    mutate=refuse,
    validate=refuse,
    background=False,
)
