"""Allows everything and changes nothing. It is no bypass: later steps still run.

Unlike upstream, it has a cost: it matches every request, so each one is sent to Gatehouse and recorded.
Narrow the chain's scope to use it as a log of chosen requests.
"""

from admission.cluster.door import Door
from admission.kube.read_paths import NOTHING
from admission.kube.review import Review
from admission.plugin import Plugin
from admission.plugins.kit.config import NoConfig
from admission.targets import EVERYTHING


def allow(review: Review, config: NoConfig, door: Door) -> tuple[()]:
    return ()


PLUGIN = Plugin(
    name="AlwaysAdmit",
    summary="Allows every request.",
    config=NoConfig,
    targets=lambda _: [EVERYTHING],
    paths=lambda _: NOTHING,
    mutate=allow,
    validate=allow,
    background=False,
)
