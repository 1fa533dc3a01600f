"""Lets a Pod that asks for an extended resource, such as `nvidia.com/gpu`, onto nodes tainted with its name.

It adds a toleration with that key, `Exists` and `NoSchedule`, even beside a broader one.

Unlike upstream it reads limits as well as requests, so that it also sees a limit in a manifest or from an
earlier step, before the apiserver has copied it.
"""

from collections.abc import Iterator

from admission.cluster.door import Door
from admission.kube.read_paths import in_objects
from admission.kube.review import Review
from admission.plugin import Changed, Plugin
from admission.plugins.kit.config import NoConfig
from admission.plugins.kit.paths import in_declared_containers, writing
from admission.plugins.kit.pods import POD_WRITES, declared_containers, maps_at, with_tolerations
from admission.plugins.kit.resources import container_amounts, is_extended

_ANY_VALUE = {"operator": "Exists", "effect": "NoSchedule"}


def tolerate(review: Review, config: NoConfig, door: Door) -> Iterator[Changed]:
    pod = review.subject
    wanted = {name for _, one in declared_containers(pod) for name in container_amounts(one, "requests")}
    present = {
        toleration.get("key")
        for _, toleration in maps_at(pod, "spec", "tolerations")
        if _ANY_VALUE.items() <= toleration.items() and not toleration.get("value")
    }
    if missing := sorted(filter(is_extended, wanted - present)):
        yield Changed(with_tolerations(pod, [{"key": name, **_ANY_VALUE} for name in missing]))


PLUGIN = Plugin(
    name="ExtendedResourceToleration",
    summary="Adds tolerations for the extended resources that a Pod asks for.",
    config=NoConfig,
    targets=lambda _: [POD_WRITES],
    paths=lambda _: in_declared_containers("resources") | writing(in_objects("spec.tolerations")),
    mutate=tolerate,
    reinvoke=True,
)
