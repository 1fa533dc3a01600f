"""What only a move from Gatekeeper can lose."""

from collections.abc import Iterator, Sequence

from admission.base.errors import describe
from admission.engine.release import Release
from admission.policies.gatekeeper.names import CONSTRAINTS
from admission.policies.gatekeeper.template import Template
from admission.rule import Companion
from admission.values import JsonObject, dig_list


def unchecked_requests(hooks: Sequence[JsonObject], release: Release) -> Iterator[str]:
    """Gatekeeper's webhook is sent DELETE for all templates or for none. Here each template decides."""
    sent = {
        name for hook in hooks for rule in dig_list(hook, "rules") for name in dig_list(rule, "operations")
    }
    if sent.isdisjoint(("DELETE", "*")):
        return
    kinds = {
        step.policy.kind
        for step, rule in release.active_rules()
        if step.policy
        and step.policy.group == CONSTRAINTS
        and not rule.name
        and rule.targets
        and not any("DELETE" in target.operations for target in rule.targets)
    }
    for compiled in release.compiled.values():
        template = compiled.value.value if isinstance(compiled.value, Companion) else None
        if isinstance(template, Template) and template.kind in kinds and not template.operations:
            cause = "Gatekeeper runs it on DELETE, and Gatehouse would not"
            yield describe(
                str(compiled.identity), cause, "list its target's operations, with or without DELETE"
            )
