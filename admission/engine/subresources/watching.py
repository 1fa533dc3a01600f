"""Which rules must see a write through a subresource. The plan and the registration both ask here."""

from dataclasses import replace

from admission.base.wildcard import has_wildcard
from admission.engine.subresources.fields import watched_fields
from admission.engine.subresources.table import CUSTOM_SCALE, Subresource
from admission.kube import kinds
from admission.kube.read_paths import ReadPaths
from admission.kube.review import Phase, Route
from admission.rule import Rule
from admission.targets import Target

_BUILT_IN_KINDS = frozenset(served.kind for served in kinds.BUILT_IN)


def watching_targets(rule: Rule, paths: ReadPaths, subresource: Subresource) -> list[Target]:
    """Those of the rule's targets for whose objects the subresource can change what it reads.

    A mutator's patch could not be applied through a subresource, and a quota names those that it charges.
    """
    if rule.phase is not Phase.VALIDATE or rule.writes:
        return []
    fields = watched_fields(paths, subresource.changes)
    # Reading an object takes a right, which nobody has granted for the custom kinds that come later.
    needs_a_kind = subresource is CUSTOM_SCALE and not any(field.named for field in fields)
    return [
        target
        for target in rule.targets
        if fields
        and "UPDATE" in target.operations
        and not target.as_written
        and not (needs_a_kind and has_wildcard(target.kind) and has_wildcard(target.resource))
    ]


def may_accept(target: Target, parent: Route) -> bool:
    """`Target.accepts`, for a route whose kind may not be known yet."""
    if parent.kind:
        return target.accepts(parent)
    # A CRD's plural can be anything, so only a built-in kind is ruled out by it.
    other = target.kind in _BUILT_IN_KINDS and kinds.guess_plural(target.kind) != parent.resource
    return not other and replace(target, kind="*").accepts(parent)
