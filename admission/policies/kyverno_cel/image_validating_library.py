"""The functions that an ImageValidatingPolicy adds to CEL."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from admission.base.errors import EvaluationError, LookupFailed
from admission.cluster.door import Door
from admission.images import checking
from admission.images.queries import Attestor, RegistryAccess, VerifyImage
from admission.images.reference import Reference, parse_reference
from admission.languages.cel import Library, Opaque
from admission.languages.kubernetes_cel.activation import Activation
from admission.policies.kyverno_cel.libraries.images import metadata
from admission.values import JsonObject, dig_map

SESSION = "<images>"
"""The Session's key in an activation, which no expression can name."""

library = Library()


@dataclass(frozen=True, slots=True)
class Signer(Opaque):
    attestor: Attestor
    secrets: tuple[str, ...]
    """Pull secrets for its signatures."""

    type_name = "imageverify.attestor"


@dataclass(slots=True)
class Session:
    """One policy on one request."""

    door: Door
    access: RegistryAccess
    covers: Callable[[str], bool]
    types: dict[str, str]
    """Predicate types, by the attestation's name."""
    reads_payloads: bool
    images: Sequence[Reference] = ()
    """Those of the object that exist, with their digests."""
    payloads: dict[tuple[str, str], JsonObject] = field(default_factory=dict)
    refusals: dict[str, None] = field(default_factory=dict)
    unanswered: set[str] = field(default_factory=set)
    """The images, as written, whose registry failed."""

    def count(self, text: str, attestation: str | None, signers: Sequence[Any]) -> int:
        """How many of the signers have signed the image, or this attestation of it."""
        if not all(isinstance(signer, Signer) for signer in signers):
            raise EvaluationError("the list holds something other than attestors")
        if attestation is not None and attestation not in self.types:
            raise EvaluationError(f"the policy has no attestation {attestation!r}")
        if not self.covers(text):
            return 0
        try:
            if image := self.resolve(text):
                return self.count_for(image, attestation, signers)
        except LookupFailed:
            self.unanswered.add(text)
            raise
        self.refusals[f"{text} is not in its registry"] = None
        return 0

    def count_for(self, image: Reference, attestation: str | None, signers: Sequence[Signer]) -> int:
        predicate = self.types[attestation] if attestation else ""
        # An expression asks about one image at a time, and nearly always goes on to the others.
        checking.prefetch(self.door, self._queries((image, *self.images), predicate, signers))
        answers = [self.door.ask(query) for query in self._queries((image,), predicate, signers)]
        for answer in answers:
            if answer["refusal"]:
                self.refusals[f"{image}: {answer['refusal']}"] = None
            elif answer["statements"] and attestation:
                self.payloads[str(image), attestation] = answer["statements"][-1]
        return sum(not answer["refusal"] for answer in answers)

    def resolve(self, text: str) -> Reference | None:
        try:
            return checking.resolve(self.door, parse_reference(text), self.access)
        except ValueError as error:
            raise EvaluationError(str(error)) from None

    def _queries(
        self, images: Iterable[Reference], predicate: str, signers: Sequence[Signer]
    ) -> list[VerifyImage]:
        return [
            VerifyImage(
                str(image),
                replace(self.access, secrets=(*signer.secrets, *self.access.secrets)),
                signer.attestor,
                predicate,
                self.reads_payloads and bool(predicate),
            )
            for image in images
            for signer in signers
        ]


def _session(activation: Activation) -> Session:
    if SESSION not in activation:
        raise EvaluationError("images are verified only in validations, and in the variables that those read")
    session: Session = activation[SESSION]
    return session


@library.function("verifyImageSignatures", str, list, returns=int, variables=True)
def verify_signatures(activation: Activation, image: str, signers: list[Any]) -> int:
    return _session(activation).count(image, None, signers)


@library.function("verifyAttestationSignatures", str, str, list, returns=int, variables=True)
def verify_attestations(activation: Activation, image: str, attestation: str, signers: list[Any]) -> int:
    return _session(activation).count(image, attestation, signers)


@library.function("payload", str, str, returns=dict, variables=True)
@library.function("extractPayload", str, str, returns=dict, variables=True)
def extract_payload(activation: Activation, image: str, attestation: str) -> JsonObject:
    """Policies are written both for the statement and for its predicate, so it has the fields of both."""
    session = _session(activation)
    if (statement := session.payloads.get((str(session.resolve(image)), attestation))) is None:
        raise EvaluationError(f"the attestation {attestation!r} of {image} has not been verified")
    return dig_map(statement, "predicate") | statement


@library.function("getImageData", str, returns=dict, variables=True)
def get_image_data(activation: Activation, image: str) -> JsonObject:
    return metadata(activation.door, image, _session(activation).access)
