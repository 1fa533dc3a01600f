"""A PolicyException's `match`, as the sets of objects that people are told of."""

from collections.abc import Iterator, Sequence

from admission.base.wildcard import has_wildcard
from admission.kube.object_sets import ObjectSet
from admission.policies.kyverno.spec import Filter, Selection


def object_sets(match: Selection, has_conditions: bool) -> tuple[ObjectSet, ...]:
    filters = [one for one in match.filters if not one.empty]
    groups = [filters] if match.all_of else [[one] for one in filters]
    return tuple(_together(group, has_conditions) for group in groups)


def _together(filters: Sequence[Filter], has_conditions: bool) -> ObjectSet:
    """Where several filters give one field, the narrowest stands for them all."""
    blocks = [one.resources for one in filters]
    conditions = [text for one in filters for text in _conditions(one)]
    return ObjectSet(
        kinds=_narrowest([one.kinds for one in blocks]),
        namespaces=_narrowest([one.namespaces for one in blocks]),
        names=_narrowest([names for one in blocks for names in (one.names, (one.name,) * bool(one.name))]),
        selector=next((one.selector for one in blocks if one.selector), None),
        conditions=(*conditions, *(["the conditions in its text hold"] if has_conditions else [])),
    )


def _narrowest(lists: Sequence[tuple[str, ...]]) -> tuple[str, ...]:
    return min(filter(None, lists), key=lambda one: (any(map(has_wildcard, one)), len(one)), default=())


def _conditions(one: Filter) -> Iterator[str]:
    block = one.resources
    if block.namespace_selector and not block.namespace_selector.empty:
        yield f"the namespace has the labels {block.namespace_selector}"
    if block.annotations:
        yield f"it has the annotations {','.join(f'{k}={v}' for k, v in block.annotations.items())}"
    if block.operations:
        yield f"the operation is {' or '.join(block.operations)}"
    if one.subjects:
        yield f"the request is from {' or '.join(f'the {who.kind} {who.name}' for who in one.subjects)}"
    for what, roles in (("Role", one.roles), ("ClusterRole", one.cluster_roles)):
        if roles:
            yield f"the user has the {what} {' or '.join(roles)}"
