"""Derives the requests and CPU limit of a new Pod's containers from their limits, to overcommit nodes.

After the namespace's LimitRange defaults, these steps overwrite what each container and init container has.
A step is skipped if its percentage is 0 or its input is missing.

1. The memory request is a share of the memory limit, rounded down to whole `Mi`, or `M` for a decimal limit.
2. The CPU limit follows from the memory limit: 100% is one core for each GiB.
3. The CPU request is a share of the CPU limit.

Each result is raised to `1Mi` or `1m`, and to the smallest container `min` of the LimitRanges. Nothing caps
it. Left alone are Namespaces whose annotation `quota.openshift.io/cluster-resource-override-enabled` is
anything but `true`, and those named `openshift`, `kubernetes` or `kube`, alone or before a hyphen.

Differences from upstream:

- It computes in whole numbers, so 29% of `100m` is `29m` and not `28m`.
- Pod-level `resources` and resizes, which are newer than this plugin, are not changed. Ephemeral containers
  have no resources.
"""

from collections.abc import Iterator
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from admission.cluster.door import Door
from admission.cluster.queries import NAMESPACES
from admission.kube.quantity import NANO, Quantity
from admission.kube.review import Review
from admission.plugin import Changed, Plugin
from admission.plugins.kit.limit_ranges import DEFAULTING, LIMIT_RANGES, bounds, limit_ranges, with_defaults
from admission.plugins.kit.lookups import namespace_setting
from admission.plugins.kit.openshift import KIND, ConfigFile
from admission.plugins.kit.pods import NEW_PODS, declared_containers
from admission.plugins.kit.resources import ZERO, Amounts, Side, amounts
from admission.values import dig_map, with_value

ANNOTATION = "quota.openshift.io/cluster-resource-override-enabled"
_MI, _GI = 2**20, 2**30
_LEAST = {"memory": Quantity.of(_MI, "BinarySI"), "cpu": Quantity(NANO // 1000)}


class Config(ConfigFile):
    kind: Annotated[Literal["ClusterResourceOverrideConfig"] | None, KIND] = None
    memory_request_to_limit_percent: int = Field(0, ge=0, le=100, description="For step 1.")
    limit_cpu_percent: int = Field(0, ge=0, alias="limitCPUToMemoryPercent", description="For step 2.")
    cpu_request_to_limit_percent: int = Field(0, ge=0, le=100, description="For step 3.")

    @model_validator(mode="after")
    def _does_something(self) -> Self:
        if not (
            self.memory_request_to_limit_percent
            or self.limit_cpu_percent
            or self.cpu_request_to_limit_percent
        ):
            raise ValueError(
                "every percentage is 0; set memoryRequestToLimitPercent, limitCPUToMemoryPercent "
                "or cpuRequestToLimitPercent"
            )
        return self


def override(review: Review, config: Config, door: Door) -> Iterator[Changed]:
    if namespace_setting(review, door, ANNOTATION, str) not in (None, "true"):
        return
    ranges = limit_ranges(review, door)
    floors = {
        name: max(least, min((bound for _, bound in bounds(ranges, "Container", "min", name)), default=ZERO))
        for name, least in _LEAST.items()
    }
    pod = with_defaults(review.subject, ranges)
    for path, container in list(declared_containers(pod)):
        limits = amounts(dig_map(container, "resources", "limits"))
        for side, name, amount in _overrides(limits, floors, config):
            pod = with_value(pod, (*path, "resources", side, name), str(amount))
    yield Changed(pod)


def _overrides(limits: Amounts, floors: Amounts, config: Config) -> Iterator[tuple[Side, str, Quantity]]:
    memory, cpu = limits.get("memory"), limits.get("cpu")
    if memory is not None and (percent := config.memory_request_to_limit_percent):
        unit = _MI if memory.format == "BinarySI" else 10**6
        share = Quantity.of(memory.value() * percent // 100 // unit * unit, memory.format)
        yield "requests", "memory", max(share, floors["memory"])
    if memory is not None and (percent := config.limit_cpu_percent):
        cpu = max(_millicores(memory.value() * 1000 * percent // (100 * _GI)), floors["cpu"])
        yield "limits", "cpu", cpu
    if cpu is not None and (percent := config.cpu_request_to_limit_percent):
        yield "requests", "cpu", max(_millicores(cpu.milli_value() * percent // 100), floors["cpu"])


def _millicores(count: int) -> Quantity:
    return Quantity(count * NANO // 1000)


def _ignores(review: Review, config: Config) -> str | None:
    is_system = review.namespace.partition("-")[0] in ("openshift", "kubernetes", "kube")
    return "it is a system namespace" if is_system else None


PLUGIN = Plugin(
    name="ClusterResourceOverride",
    summary="Derives containers' requests from their limits.",
    config=Config,
    targets=lambda _: [NEW_PODS],
    paths=lambda _: DEFAULTING,
    ignores=_ignores,
    reads=lambda _: [NAMESPACES, LIMIT_RANGES],
    background=False,
    mutate=override,
)
