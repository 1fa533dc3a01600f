"""Applies a namespace's LimitRanges to new and resized Pods, and to PersistentVolumeClaims.

Containers and init containers get missing requests and limits from `defaultRequest` and `default`, as the
annotation `kubernetes.io/limit-ranger` then says. `min`, `max` and `maxLimitRequestRatio` are checked for
each container, for the Pod's total and for a claim's requests. Ephemeral containers have no resources to
check, and an object that is being deleted is left alone.

Differences from upstream:

- LimitRanges apply in name order, and a refusal lists the violations of all of them.
- Ratios are compared exactly, not in floating point.
"""

from collections.abc import Iterator
from typing import NamedTuple

from admission.cluster.door import Door
from admission.kube.quantity import Quantity
from admission.kube.read_paths import in_objects
from admission.kube.review import Phase, Review
from admission.plugin import Changed, Plugin
from admission.plugins.kit.config import NoConfig
from admission.plugins.kit.limit_ranges import DEFAULTING, LIMIT_RANGES, limit_ranges, with_defaults
from admission.plugins.kit.paths import RESOURCES
from admission.plugins.kit.pods import NEW_PODS, UPDATE, declared_containers, maps_at
from admission.plugins.kit.resources import ZERO, Amounts, amounts, container_amounts, pod_total
from admission.rule import Violation
from admission.targets import Target
from admission.values import JsonObject, Path, dig, dig_map, format_path


class _Usage(NamedTuple):
    """What one item of a LimitRange is held against."""

    path: Path
    requests: Amounts
    limits: Amounts

    def place(self, side: str, resource: str) -> str:
        """A Pod's total has no field of its own."""
        return format_path((*self.path, "resources", side, resource)) if self.path else "spec"


def fill_defaults(review: Review, config: NoConfig, door: Door) -> Iterator[Changed]:
    pod = with_defaults(review.subject, limit_ranges(review, door))
    if pod is not review.subject:
        yield Changed(pod)


def check(review: Review, config: NoConfig, door: Door) -> Iterator[Violation]:
    for limit_range in limit_ranges(review, door):
        for _, item in maps_at(limit_range, "spec", "limits"):
            source = f"per {item.get('type')} in the LimitRange {dig(limit_range, 'metadata', 'name')!r}"
            for usage in _usages(review, item):
                yield from _below_minimum(usage, amounts(dig_map(item, "min")), source)
                yield from _above_maximum(usage, item, source)
                if review.route.resource == "pods":
                    yield from _above_ratio(usage, amounts(dig_map(item, "maxLimitRequestRatio")), source)


def _usages(review: Review, item: JsonObject) -> Iterator[_Usage]:
    subject = review.subject
    match review.route.resource, item.get("type"):
        case "pods", "Container":
            for path, one in declared_containers(subject):
                yield _Usage(path, container_amounts(one, "requests"), container_amounts(one, "limits"))
        case "pods", "Pod":
            yield _Usage((), pod_total(subject, "requests"), pod_total(subject, "limits"))
        case "persistentvolumeclaims", "PersistentVolumeClaim":
            yield _Usage(("spec",), amounts(dig_map(subject, "spec", "resources", "requests")), {})


def _below_minimum(usage: _Usage, minimums: Amounts, source: str) -> Iterator[Violation]:
    for name, least in sorted(minimums.items()):
        for side, own in (("requests", usage.requests), ("limits", usage.limits)):
            if own[name].milli_value() < least.milli_value() if name in own else side == "requests":
                cause = f"{_stated(name, side, own.get(name))}, but the minimum {source} is {least}"
                yield Violation(cause, usage.place(side, name), f"set it to {least} or more")
                break


def _above_maximum(usage: _Usage, item: JsonObject, source: str) -> Iterator[Violation]:
    required = "requests" if item.get("type") == "PersistentVolumeClaim" else "limits"
    for name, most in sorted(amounts(dig_map(item, "max")).items()):
        for side, own in (("limits", usage.limits), ("requests", usage.requests)):
            if own[name].milli_value() > most.milli_value() if name in own else side == required:
                cause = f"{_stated(name, side, own.get(name))}, but the maximum {source} is {most}"
                yield Violation(cause, usage.place(side, name), f"set it to {most} or less")
                break


def _above_ratio(usage: _Usage, ratios: Amounts, source: str) -> Iterator[Violation]:
    for name, ratio in sorted(ratios.items()):
        request, limit = usage.requests.get(name), usage.limits.get(name)
        rule = f"the largest ratio of limit to request {source} is {float(ratio.amount):g}"
        if request is None or request == ZERO or limit is None or limit == ZERO:
            side, amount = ("requests", request) if request in (None, ZERO) else ("limits", limit)
            cause = f"{_stated(name, side, amount)}, but {rule}"
            yield Violation(cause, usage.place(side, name), "set both above zero")
        elif limit.milli_value() * 1000 > request.milli_value() * ratio.milli_value():
            cause = f"the {name} limit is {limit} and the request {request}, but {rule}"
            yield Violation(cause, usage.place("limits", name), "lower the limit or raise the request")


def _stated(name: str, side: str, amount: Quantity | None) -> str:
    return f"there is no {name} {side[:-1]}" if amount is None else f"the {name} {side[:-1]} is {amount}"


def _ignores(review: Review, config: NoConfig) -> str | None:
    if review.phase is Phase.MUTATE and review.route.resource != "pods":
        return "only pods get defaults"
    if dig(review.old_object, "metadata", "deletionTimestamp"):
        return "the object is being deleted"
    return None


PLUGIN = Plugin(
    name="LimitRanger",
    summary="Gives Pods and claims the defaults and bounds of their namespace's LimitRanges.",
    config=NoConfig,
    targets=lambda _: [
        NEW_PODS,
        Target(group="", resource="pods", subresource="resize", operations=UPDATE),
        Target(group="", resource="persistentvolumeclaims"),
    ],
    paths=lambda _: (
        DEFAULTING
        | RESOURCES
        | in_objects("spec.initContainers[].restartPolicy", "metadata.deletionTimestamp")
    ),
    ignores=_ignores,
    reads=lambda _: [LIMIT_RANGES],
    mutate=fill_defaults,
    reinvoke=True,
    validate=check,
)
