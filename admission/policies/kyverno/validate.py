"""`validate`: one kind of check, and how its failure acts."""

from collections.abc import Sequence

from admission.policies.kyverno.actions import Actions
from admission.policies.kyverno.body import Body, Run
from admission.policies.kyverno.checks import compile_checks
from admission.policies.kyverno.findings import Wording
from admission.policies.kyverno.pod_security import compile_pod_security
from admission.policies.kyverno.site import Site
from admission.policies.kyverno.spec import PolicySpec, RuleSpec, Validation, exactly_one
from admission.review import OPERATIONS, Phase
from admission.rule import Mode


def compile_validate(rule: RuleSpec, policy: PolicySpec, site: Site) -> Sequence[Body]:
    spec = rule.validation
    assert spec
    _refuse_unsupported(spec, site)
    wording = Wording(site.message(spec.message, "message"))
    relaxed = None
    run: Run
    if spec.pod_security:
        relaxed = compile_pod_security(spec.pod_security, wording, site.at("podSecurity"))
        run = relaxed(())
    else:
        run = compile_checks(spec, wording, site)
    actions = Actions(spec.failure_action, spec.failure_action_overrides, policy, site)
    body = Body(
        Phase.VALIDATE,
        run,
        OPERATIONS,
        ignores_delete=not (spec.deny or spec.foreach or spec.cel),
        mode=actions.strictest,
        pick_mode=actions.pick,
        relaxed=relaxed,
        message=spec.message,
        allows_existing=spec.allow_existing_violations and actions.usual is Mode.ENFORCE and not spec.cel,
    )
    return [body]


def _refuse_unsupported(spec: Validation, site: Site) -> None:
    if spec.manifests:
        fix = "leave the rule out, and keep it on Kyverno"
        raise site.mistake(
            "validate.manifests, which verifies signed manifests, is not supported", fix, "manifests"
        )
    if spec.assertion:
        raise site.mistake("validate.assert is not supported", "write it as a pattern, deny or cel", "assert")
    try:
        exactly_one(spec, "pattern", "any_pattern", "deny", "foreach", "pod_security", "cel")
    except ValueError as error:
        raise site.mistake(str(error), "") from None
