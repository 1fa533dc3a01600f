"""`verifyImages`: verify and pin in the mutating phase, then verify what is really admitted."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from admission.cluster.door import Door
from admission.images import checking
from admission.images.checking import Located
from admission.images.queries import RegistryAccess
from admission.kube.review import Phase, Review
from admission.policies.kyverno.actions import Actions
from admission.policies.kyverno.body import NO_VARIABLES, Body
from admission.policies.kyverno.images import LocateImages, compile_locator
from admission.policies.kyverno.scope import Scope
from admission.policies.kyverno.site import Site
from admission.policies.kyverno.spec import PolicySpec, RuleSpec
from admission.policies.kyverno.verify_images_checks import Entry, Inspection, Requirements
from admission.rule import PASS, Outcome, Stage, Status, Violation, failed, skipped
from admission.values import with_value

_NO_IMAGE = skipped("no new image matches imageReferences")


def compile_verify_images(rule: RuleSpec, policy: PolicySpec, site: Site) -> Sequence[Body]:
    entries = [Entry(written, site.at(index)) for index, written in enumerate(rule.verify_images)]
    of_rule = replace(site, path=(*site.path[:-1], "imageExtractors"))
    reshapes = any(one.jmes_path for extractors in rule.image_extractors.values() for one in extractors)
    if reshapes and any(entry.spec.mutate_digest for entry in entries):
        raise of_rule.mistake("an image that a jmesPath finds cannot be pinned", "set mutateDigest to false")
    locate = compile_locator(rule.image_extractors, of_rule)
    bodies: list[Body] = []
    for action in dict.fromkeys(entry.spec.failure_action for entry in entries):
        alike = [entry for entry in entries if entry.spec.failure_action == action]
        bodies += _bodies(alike, Actions(action, (), policy, site), locate, site.namespace, policy.admission)
    return bodies


def _bodies(
    entries: Sequence[Entry], actions: Actions, locate: LocateImages, namespace: str, admits: bool
) -> Iterator[Body]:
    def run(review: Review, door: Door, scope: Scope = NO_VARIABLES) -> Outcome:
        unreadable: list[Violation] = []
        new = (image for *_, image in locate(review, door) if not image.is_unchanged(review))
        images = list(checking.readable(new, unreadable))
        if unreadable:
            return failed(*unreadable)
        required = [entry.requirements(scope, door) for entry in entries] if images else []
        cases = [
            _Case(image, one, checking.with_pod_secrets(one.access(namespace), review))
            for one in required
            if review.phase is Phase.VALIDATE or one.spec.mutate_digest
            for image in images
            if one.covers(image.reference)
        ]
        return _outcome(cases, review, door, scope) if cases else _NO_IMAGE

    body = Body(Phase.MUTATE, run, ignores_delete=True, mode=actions.strictest, pick_mode=actions.pick)
    if admits and any(entry.spec.mutate_digest for entry in entries):
        yield replace(body, stage=Stage.IMAGES)
    reads = checking.secret_reads((secret for entry in entries for secret in entry.secrets), namespace)
    relies = any(entry.spec.required and not entry.attestors for entry in entries)
    yield replace(body, phase=Phase.VALIDATE, stage=checking.validating_stage(relies=relies), reads=reads)


@dataclass(frozen=True, slots=True)
class _Case:
    image: Located
    required: Requirements
    access: RegistryAccess

    @property
    def lacks_digest(self) -> bool:
        spec = self.required.spec
        return spec.verify_digest and not spec.mutate_digest and not self.image.reference.digest


def _outcome(cases: Sequence[_Case], review: Review, door: Door, scope: Scope) -> Outcome:
    """An image that fails outweighs another's error, which a failure policy of Ignore would let through."""
    violations = [checking.not_pinned(case.image) for case in cases if case.lacks_digest]
    errors: list[Exception] = []
    cases = [case for case in cases if case.required.needs_registry and not case.lacks_digest]
    resolved = checking.resolve_all(door, [(case.image, case.access) for case in cases], violations, errors)
    inspections = [
        (case, Inspection(case.required, image, case.access))
        for case, image in zip(cases, resolved, strict=True)
        if image
    ]
    checking.prefetch(door, (query for _, inspection in inspections for query in inspection.queries()))
    resource = review.subject
    for case, inspection in inspections:
        with checking.noting(errors):
            violations += _violations(case, inspection, review, door, scope)
        if not case.image.reference.digest:
            resource = with_value(
                resource, case.image.path, f"{case.image.reference}@{inspection.image.digest}"
            )
    if violations:
        return failed(*dict.fromkeys(violations))
    if errors:
        raise errors[0]
    # Only now: after an error that was ignored, the mutating phase has pinned none of them.
    loose = [case.image for case in cases if case.required.spec.mutate_digest]
    if unpinned := checking.left_unpinned(loose, review, door):
        return failed(*unpinned)
    return Outcome(Status.PASS, object=resource) if review.phase is Phase.MUTATE else PASS


def _violations(
    case: _Case, inspection: Inspection, review: Review, door: Door, scope: Scope
) -> Iterator[Violation]:
    spec, image = case.required.spec, case.image
    if refusal := inspection.refusal(review, door, scope):
        yield image.violation(f"is not verified: {refusal}")
    elif review.phase is Phase.MUTATE:
        return
    elif spec.required and not checking.is_verified(door, inspection.image, case.access):
        yield image.violation("is not verified by any rule", "add attestors, or set required to false")
