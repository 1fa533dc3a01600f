"""What an ImageValidatingPolicy does with one request, in either phase."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from admission.base.regex import compile_regex
from admission.images import checking
from admission.images.checking import Located
from admission.images.reference import Reference
from admission.kube.review import Phase
from admission.languages.cel import LazyMap
from admission.languages.kubernetes_cel.activation import Activation, blame
from admission.languages.kubernetes_cel.compiler import Compiler
from admission.languages.kubernetes_cel.validations import annotate, compile_validations
from admission.policies.kyverno_cel.image_validating_images import Images, Lists
from admission.policies.kyverno_cel.image_validating_library import SESSION, Session, Signer
from admission.policies.kyverno_cel.image_validating_spec import ImageValidatingSpec
from admission.policies.kyverno_cel.validating import STYLE
from admission.rule import PASS, Outcome, Status, Violation, failed
from admission.values import JsonObject, with_value


class Check:
    def __init__(self, spec: ImageValidatingSpec, namespace: str, compiler: Compiler) -> None:
        for field in ("attestors", "attestations"):
            compiler.refuse_twins([one.name for one in getattr(spec, field)], ("spec", field), "name")
        self._spec = spec
        self._access = spec.credentials.access(namespace)
        self._images = Images(spec, compiler)
        self._types = {one.name: one.intoto.type for one in spec.attestations}
        self._attestors = {one.name: one.cosign for one in spec.attestors}
        self._sources = {
            one.name: {
                path: compiler.compile(source, ("spec", "attestors", index, "cosign", *path), str)
                for path, source in one.cosign.expressions().items()
            }
            for index, one in enumerate(spec.attestors)
        }
        validate = compile_validations(compiler, spec.validations, ("spec", "validations"), STYLE)
        self._validate = annotate(compiler, spec.audit_annotations, ("spec", "auditAnnotations"), validate)
        called = {call.function for program in compiler.programs for call in program.calls}
        self._reads_payloads = not called.isdisjoint(("extractPayload", "payload"))

    def __call__(self, activation: Activation) -> Outcome:
        """A violation outweighs an error, which a failure policy of Ignore would let through."""
        review, door = activation.review, activation.door
        access = checking.with_pod_secrets(self._access, review)
        covers = partial(self._images.covers, activation)
        session = Session(door, access, covers, self._types, self._reads_payloads)
        lists = self._images.find(activation)
        violations: list[Violation] = []
        new = list(checking.readable(self._new_images(lists, activation), violations))
        errors: list[Exception] = []
        resolved = checking.resolve_all(door, [(image, access) for image in new], violations, errors)
        pins = [(image, found) for image, found in zip(new, resolved, strict=True) if found]
        session.images = [found for _, found in pins]
        if review.phase is Phase.MUTATE:
            activation = activation.on(self._pinned(activation, lists, pins))
            lists = self._images.find(activation)
        self._declare(activation, lists, session)
        outcome = PASS
        with checking.noting(errors):
            outcome = self._validate(activation)
        if outcome.status is not Status.FAIL:
            outcome = self._failure_among_the_rest(activation, lists, session) or outcome
        if outcome.status is Status.FAIL:
            return _explained(outcome, session)
        for image, found in pins:
            with checking.noting(errors):
                violations += self._unmet(activation, session, image, found)
        if not (violations or errors) and self._spec.validation_configurations.mutate_digest:
            violations = checking.left_unpinned(new, review, door)
        if violations:
            return _explained(failed(*dict.fromkeys(violations)), session)
        if errors:
            raise errors[0]
        return replace(outcome, object=activation["object"]) if review.phase is Phase.MUTATE else outcome

    def _failure_among_the_rest(
        self, activation: Activation, lists: Lists, session: Session
    ) -> Outcome | None:
        """An expression ends at the first image whose registry fails, so it is run again without that one."""
        while any(text in session.unanswered for each in lists.values() for _, text in each):
            lists = {
                name: [i for i in each if i[1] not in session.unanswered] for name, each in lists.items()
            }
            activation = activation.on(activation["object"])
            self._declare(activation, lists, session)
            with checking.noting([]):
                # With no image refused, it may have failed only because the list is shorter.
                if (outcome := self._validate(activation)).status is Status.FAIL and session.refusals:
                    return outcome
        return None

    def _new_images(self, lists: Lists, activation: Activation) -> list[Located]:
        allowed = activation["exceptions"]["allowedImages"]
        listed = dict.fromkeys(one for each in lists.values() for one in each if one[1] not in allowed)
        images = (Located.of(path, text) for path, text in listed)
        review = activation.review
        return [image for image in images if review.object and not image.is_unchanged(review)]

    def _pinned(
        self, activation: Activation, lists: Lists, pins: Sequence[tuple[Located, Reference]]
    ) -> JsonObject:
        """The text stays as written, for the expressions that match on it."""
        resource, written = activation.review.subject, dict(one for each in lists.values() for one in each)
        for image, found in pins:
            if image.path and not image.reference.digest:
                resource = with_value(resource, image.path, f"{written[image.path]}@{found.digest}")
        return resource

    def _declare(self, activation: Activation, lists: Lists, session: Session) -> None:
        activation[SESSION] = session
        activation["images"] = {name: [text for _, text in listed] for name, listed in lists.items()}
        activation["attestations"] = {name: name for name in self._types}
        activation["attestors"] = LazyMap(self._attestors, partial(self._signer, activation))

    def _signer(self, activation: Activation, name: str) -> Signer:
        results = {}
        for path, program in self._sources[name].items():
            results[path] = activation.run(program)
            if type(results[path]) is not str or not results[path].strip():
                raise blame(program, "the result is empty, or no text")
            if path[-1] == "subjectExpression":
                try:
                    compile_regex(results[path])
                except ValueError:
                    raise blame(program, "the result is no regular expression") from None
        cosign = self._attestors[name]
        return Signer(cosign.attestor(results), tuple(one.name for one in cosign.source.pull_secrets))

    def _unmet(
        self, activation: Activation, session: Session, image: Located, found: Reference
    ) -> Iterator[Violation]:
        digests = self._spec.validation_configurations
        if self._spec.is_required and not self._is_verified(activation, session, found):
            yield image.violation("is not verified by any attestor")
        elif digests.verify_digest and not (image.reference.digest or (digests.mutate_digest and image.path)):
            yield checking.not_pinned(image)

    def _is_verified(self, activation: Activation, session: Session, image: Reference) -> bool:
        """Validations often look only at `images.containers`, so the others are tried here."""
        if not self._attestors and activation.review.phase is Phase.MUTATE:
            return True  # the policies that it relies on may not have run yet
        if checking.is_verified(session.door, image, self._access):
            return True
        signers = [activation["attestors"][name] for name in self._attestors]
        return any(session.count_for(image, attestation, signers) for attestation in (None, *self._types))


def _explained(outcome: Outcome, session: Session) -> Outcome:
    """A count of zero does not say why."""
    if not session.refusals:
        return outcome
    first, *others = outcome.violations
    cause = f"{first.cause} ({'; '.join(list(session.refusals)[:5])})"
    return replace(outcome, violations=(replace(first, cause=cause), *others))
