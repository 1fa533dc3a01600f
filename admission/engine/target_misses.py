"""Which part of a request a rule's targets miss, and what they want there."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from admission.kube.review import OPERATIONS, Route
from admission.targets import Target

MAX_NAMED = 12


def explain_miss(targets: Sequence[Target], route: Route) -> str:
    """For a route that none accepts. Each part is held against the targets that the earlier parts leave."""
    left = list(targets)
    what = "/".join(filter(None, (route.resource if route.subresource else route.kind, route.subresource)))
    version = "/".join(filter(None, (route.group, route.version)))
    parts: list[tuple[str, Callable[[Target], Target], Callable[[Target], Iterable[str]]]] = [
        (f"the kind {what}", _only_kind, lambda one: [subject_of(one)]),
        (f"the API version {version}", _up_to_version, lambda one: [_api_version(one)]),
        (f"the operation {route.operation}", _up_to_operation, lambda one: sorted(one.operations)),
        (f"the namespace {route.namespace}" if route.namespace else "cluster-wide objects", replace, _places),
    ]
    for found, loosened, wanted in parts:
        if not (fitting := [one for one in left if loosened(one).accepts_as_sent(route)]):
            return f"the rule does not cover {found}; it wants {_either(w for t in left for w in wanted(t))}"
        left = fitting
    return "the rule does not cover this request"


def subject_of(target: Target) -> str:
    """Such as `Pod`, `pods/exec` or `any kind`."""
    name = target.resource if target.kind == "*" else target.kind
    if name == "*" and target.subresource in ("", "*"):
        return "any kind" if target.group == "*" else f"any kind of {target.group or 'the core group'}"
    return f"{name}/{target.subresource}" if target.subresource else name


def _up_to_operation(target: Target) -> Target:
    return replace(target, scope="*", namespaces=())


def _up_to_version(target: Target) -> Target:
    return replace(_up_to_operation(target), operations=OPERATIONS)


def _only_kind(target: Target) -> Target:
    return replace(_up_to_version(target), group="*", version="*")


def _api_version(target: Target) -> str:
    return f"{target.group}/{target.version}" if target.group else target.version


def _places(target: Target) -> Iterable[str]:
    if target.scope == "Cluster":
        return ["cluster-wide objects"]
    return target.namespaces or ["objects in a namespace"]


def _either(names: Iterable[str]) -> str:
    *first, last = list(dict.fromkeys(names)) or ["nothing"]
    if len(first) >= MAX_NAMED:
        first, last = first[:MAX_NAMED], "others"
    return f"{', '.join(first)} or {last}" if first else last
