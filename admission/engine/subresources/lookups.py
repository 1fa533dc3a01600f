"""What a rule looks up to judge writes through subresources, for roles and the checks of publishing."""

from collections.abc import Callable, Iterable, Iterator

from admission.base.wildcard import has_wildcard
from admission.cluster.queries import Read
from admission.engine.subresources.fields import watched_fields
from admission.engine.subresources.table import BINDING, CUSTOM_SCALE, SUBRESOURCES, subresource_of
from admission.engine.subresources.updates import CRDS, Scaling
from admission.engine.subresources.watching import watching_targets
from admission.kube import kinds
from admission.kube.kinds import ApiResource
from admission.kube.read_paths import ReadPaths
from admission.kube.review import Route
from admission.rule import Rule

BOUND_PODS = Read("v1", "pods", namespace="*")


def may_look_up(rule: Rule, paths: ReadPaths) -> bool:
    return any(watching_targets(rule, paths, one) for one in SUBRESOURCES if one.carries)


def custom_kinds_to_scale(rule: Rule, paths: ReadPaths) -> list[str]:
    """For where no cluster can say whether they have the subresource."""
    named = (
        target
        for target in watching_targets(rule, paths, CUSTOM_SCALE)
        if not any(target.accepts_resource(_route(one)) for one in kinds.BUILT_IN)
    )
    names = {
        target.resource if has_wildcard(target.kind) else target.kind
        for target in named
        if not target.subresource
    }
    return sorted(names)


def parent_reads(
    rule: Rule, paths: ReadPaths, served: Iterable[ApiResource], scaling_of: Callable[[ApiResource], Scaling]
) -> Iterator[Read]:
    """`scaling_of` is asked only about custom resources. The namespace `*` is the policy's, or all."""
    for one in served:
        for name in one.subresources.keys() & {"scale", "binding"}:
            parent = _route(one)
            subresource = BINDING if name == "binding" else subresource_of(parent._replace(subresource=name))
            assert subresource
            if not any(t.accepts_resource(parent) for t in watching_targets(rule, paths, subresource)):
                continue
            scaling = Scaling(one.kind)
            if subresource is CUSTOM_SCALE:
                yield Read(*CRDS)
                scaling = scaling_of(one)
            if subresource is BINDING or (
                watched_fields(paths, (scaling.replicas,)) and not scaling.suffices(paths)
            ):
                yield Read(one.api_version, one.resource, namespace="*")


def _route(served: ApiResource) -> Route:
    return Route(
        "UPDATE", served.group, served.version, served.resource, "", served.kind, served.namespaced, ""
    )
