"""`failureAction` and its overrides, as the mode in which a rule acts."""

from collections.abc import Callable, Sequence

from admission.base.wildcard import compile_wildcards
from admission.cluster.door import Door
from admission.cluster.queries import NAMESPACES
from admission.kube.review import Review
from admission.policies.kyverno.filters import compile_selector, labels_of_namespace
from admission.policies.kyverno.site import Site
from admission.policies.kyverno.spec import Action, Override, PolicySpec
from admission.rule import Mode


class Actions:
    """A rule's own `failureAction` goes before the policy's overrides, and after its own."""

    def __init__(
        self, action: Action | None, overrides: Sequence[Override], policy: PolicySpec, site: Site
    ) -> None:
        lenient = Mode.WARN if policy.emit_warning else Mode.AUDIT

        def mode_of(action: Action) -> Mode:
            return Mode.ENFORCE if action.lower() == "enforce" else lenient

        if action is None:
            overrides = (*overrides, *policy.validation_failure_action_overrides)
        if any(override.namespace_selector for override in overrides):
            site.needs.reads.add(NAMESPACES)
        self.usual = mode_of(action or policy.validation_failure_action)
        self._overrides = [(_applies(override), mode_of(override.action)) for override in overrides]
        modes = {self.usual, *(mode for _, mode in self._overrides)}
        self.strictest = Mode.ENFORCE if Mode.ENFORCE in modes else self.usual
        self.pick = self._pick if len(modes) > 1 else None

    def _pick(self, review: Review, door: Door) -> Mode:
        return next((mode for applies, mode in self._overrides if applies(review, door)), self.usual)


def _applies(override: Override) -> Callable[[Review, Door], bool]:
    selects = compile_selector(override.namespace_selector) if override.namespace_selector else None
    named = compile_wildcards(override.namespaces or (("*",) if selects else ()))

    def applies(review: Review, door: Door) -> bool:
        return named(review.namespace) and (selects is None or selects(labels_of_namespace(review, door)))

    return applies
