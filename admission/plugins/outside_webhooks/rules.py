"""A webhook as a rule, so that each has its own failure policy, exceptions and line in the record."""

from collections import Counter
from dataclasses import dataclass, replace

from admission.base.errors import EvaluationError, Invalid, LookupFailed, PolicyError
from admission.cluster.door import Door
from admission.kube.review import Phase, Review
from admission.plugins.outside_webhooks.config import Config, Configuration, Hook
from admission.plugins.outside_webhooks.queries import OWN_UID, Endpoint, HookCall, digest_of
from admission.rule import PASS, FailurePolicy, Outcome, Program, Rule, Status, Violation, errored, skipped
from admission.values import JsonObject, Path, dig_list, dig_map, without

KINDS = {Phase.MUTATE: "MutatingWebhookConfiguration", Phase.VALIDATE: "ValidatingWebhookConfiguration"}

_OTHER_KINDS = ("", "List", "WebhookAdmissionConfiguration", "WebhookAdmission")
_HOLD_SECRETS = ("Secret", "TokenRequest", "TokenReview")


def compile_hooks(config: Config, phase: Phase, failure_policy: FailurePolicy) -> Program:
    """`failure_policy` is for the webhooks that name none. Raises Invalid."""
    rules: dict[str, Rule] = {}
    errors: list[PolicyError] = []
    warnings: list[PolicyError] = []
    uses = Counter(hook.name for _, one in config.configurations() for hook in one.webhooks)
    for base, configuration in config.configurations():
        errors += _wrong_kind(configuration, phase, base)
        for index, hook in enumerate(configuration.hooks()):
            path = (*base, "webhooks", index)
            name = hook.name if uses[hook.name] == 1 else f"{configuration.name}/{hook.name}"
            if name in rules:
                cause = f"two webhooks are named {hook.name!r}"
                errors.append(PolicyError(cause, fix="rename one", path=(*path, "name")))
            if not hook.rules:
                warnings.append(PolicyError("the webhook has no rules, so it is never called", path=path))
            check = HookCheck(hook, config.endpoint(hook.client_config), phase is Phase.MUTATE)
            try:
                rules[name] = _rule(name, phase, check, hook.failure_policy or failure_policy, path)
            except Invalid as invalid:
                errors += invalid.errors
    if errors:
        raise Invalid(errors)
    if not rules:
        fix = f"give it a {KINDS[phase]} as its config"
        warnings.append(PolicyError("the step has no webhooks, so it does nothing", fix=fix))
    return Program(tuple(rules.values()), failure_policy, warnings=tuple(warnings))


def _wrong_kind(configuration: Configuration, phase: Phase, path: Path) -> list[PolicyError]:
    if configuration.kind in (KINDS[phase], f"{KINDS[phase]}List", *_OTHER_KINDS):
        return []
    cause = f"this step takes a {KINDS[phase]}, not a {configuration.kind}"
    return [PolicyError(cause, fix="give it to the plugin for that kind", path=(*path, "kind"))]


def _rule(name: str, phase: Phase, check: "HookCheck", failure_policy: FailurePolicy, path: Path) -> Rule:
    hook, scope = check.hook, check.hook.scope

    def miss(review: Review, door: Door) -> str | None:
        if review.route.group == "admissionregistration.k8s.io":
            return "no webhook is called for admission's own configuration"
        return scope.miss(review, door)

    rule = Rule(
        name,
        phase,
        scope.targets if hook.rules else (),
        check,
        miss,
        message=f"The webhook {hook.name} did not allow the request.",
        reads=scope.reads,
        hosts=frozenset({check.endpoint.address or check.endpoint.place}),
        secrets=frozenset({check.endpoint.secret} - {""}),
        background=False,
        writes=True,
        reinvoke=check.mutating and hook.reinvocation_policy == "IfNeeded",
        once=check.mutating and hook.reinvocation_policy == "Never",
        failure_policy=failure_policy,
        begin=None if check.mutating else check.begin,
    )
    if not hook.match_conditions:
        return rule
    # Imported on use: CEL's parser takes time to build.
    from admission.languages.kubernetes_cel.conditions import compile_match_conditions

    conditions = compile_match_conditions(hook.match_conditions, (*path, "matchConditions"))
    return replace(
        rule,
        match=lambda review, door: miss(review, door) or conditions(review, door),
        reads=rule.reads | conditions.reads,
        needs_user=conditions.needs_user,
    )


@dataclass(frozen=True, slots=True)
class HookCheck:
    """A rule's `evaluate`."""

    hook: Hook
    endpoint: Endpoint
    mutating: bool

    def begin(self, review: Review, door: Door) -> None:
        if not self._unfit(review):
            door.start(self._call(review, door))

    def __call__(self, review: Review, door: Door) -> Outcome:
        if unfit := self._unfit(review):
            return unfit
        call = self._call(review, door)
        try:
            response = door.ask(call)
        except LookupFailed as error:
            return errored(f"failed calling the webhook: {error}")
        if response is None:
            del door.facts.answers[call]  # nothing was learnt, and a replay must not think otherwise
            return skipped(
                "the webhook may have side effects, so only a real, enforced request is sent to it"
            )
        outcome = _patched(review, response, door) if response["allowed"] else _denial(response)
        warnings = tuple(filter(None, response.get("warnings", ())))
        notes = {key: value or "" for key, value in response.get("auditAnnotations", {}).items()}
        return replace(outcome, warnings=warnings, audit_annotations=notes) if warnings or notes else outcome

    @property
    def _heeds_dry_run(self) -> bool:
        return self.hook.side_effects in ("None", "NoneOnDryRun")

    def _unfit(self, review: Review) -> Outcome | None:
        if review.uid.startswith(OWN_UID):
            return errored("the request comes from a webhook step, so a webhook points back at Gatehouse")
        if review.dry_run and not self._heeds_dry_run:
            violation = Violation("the webhook does not support dry run", fix="set its sideEffects")
            return Outcome(Status.FAIL, (violation,), code=400, reason="BadRequest")
        return None

    def _call(self, review: Review, door: Door) -> HookCall:
        request = review.request
        if digest_of not in review.memo:
            # A record drops the user's `extra`, and a replay must arrive at the same digest.
            lasting = without(request, "uid") | {"userInfo": without(review.user, "extra")}
            review.memo[digest_of] = digest_of(lasting)
        # The engine asks about the old object to learn whether a violation is new. That is no real request.
        is_real = door.may_write and review.object is not review.old_object
        return HookCall(
            endpoint=self.endpoint,
            digest=review.memo[digest_of],
            waiter=id(door.facts),
            name=self.hook.name,
            mutating=self.mutating,
            version=self.hook.admission_review_versions[0],
            seconds=self.hook.timeout_seconds,
            about_secret=review.route.kind in _HOLD_SECRETS,
            request=request if is_real else _as_dry_run(request),
            withheld=not (is_real or self._heeds_dry_run),
        )


def _as_dry_run(request: JsonObject) -> JsonObject:
    options = dig_map(request, "options")
    return request | {"dryRun": True, "options": options | {"dryRun": ["All"]} if options else None}


def _denial(response: JsonObject) -> Outcome:
    status = response.get("status", {})
    code, reason, details = status.get("code", 0), status.get("reason", ""), status.get("details")
    said = status.get("message") or reason
    text = f"denied the request: {said}" if said else "denied the request without explanation"
    # The reply has room for one status, so each line tells its own.
    if is_usable := 400 <= code <= 999:
        text += f" (status {code})"
    causes = (
        Violation(str(cause["message"]), str(cause.get("field") or ""))
        for cause in map(dig_map, dig_list(details, "causes"))
        if cause.get("message") and str(cause["message"]) not in said
    )
    violations = (Violation(text), *causes)
    return Outcome(Status.FAIL, violations, code=code if is_usable else 400, reason=reason, details=details)


def _patched(review: Review, response: JsonObject, door: Door) -> Outcome:
    """As in the apiserver, a patch that does not apply refuses the request, whatever the failure policy."""
    if not (patch := response.get("patch")):
        return PASS
    from admission.languages.cel import Meter
    from admission.languages.kubernetes_cel.json_patch import apply_json_patch

    cause = "the request has no object"
    try:
        if review.object is not None:
            patched = apply_json_patch(
                review.object, patch, (), Meter.start(door.deadline), tests_must_hold=True
            )
            return Outcome(Status.PASS, object=patched)
    except EvaluationError as error:
        cause = str(error).partition("; ")[0]  # the fix is for the author of a policy
    violation = Violation(f"the webhook's patch does not apply: {cause}")
    return Outcome(Status.FAIL, (violation,), code=500, reason="InternalError")
