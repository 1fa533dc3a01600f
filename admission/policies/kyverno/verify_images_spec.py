"""The fields of `verifyImages`, old spellings included, and the attestors that they stand for."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from admission.documents.schema import Spec
from admission.images.queries import Attestor, Identity
from admission.images.spec import (
    NO_NOTARY,
    SECRET_SCHEME,
    Algorithm,
    Certificates,
    Keys,
    KeysOrSecret,
    Regex,
    RegistryCredentials,
    RepositoryName,
    identity_pattern,
    key_fields,
)
from admission.policies.kyverno.spec import Action, Deny, WrittenConditions, exactly_one

_AFTER_A_KEY = re.compile("(?<=PUBLIC KEY-----)(?=[^-]*-----BEGIN)")


@dataclass(frozen=True, slots=True)
class Quorum:
    """`count` of the members must have signed."""

    count: int
    members: tuple["Attestor | Quorum", ...]

    def attestors(self) -> Iterator[Attestor]:
        for member in self.members:
            yield from member.attestors() if isinstance(member, Quorum) else (member,)


class Rekor(Spec):
    url: str = ""
    """Never called: the proof comes with the signature."""
    pubkey: Keys = ""
    ignore_tlog: bool = False


class CertificateLog(Spec):
    ignore_sct: bool = Field(False, alias="ignoreSCT")
    pubkey: Keys = ""
    tsa_cert_chain: Certificates = ""


class _Logged(Spec):
    rekor: Rekor = Field(default_factory=Rekor.model_construct)
    ctlog: CertificateLog = Field(default_factory=CertificateLog.model_construct)

    def logged(self, base: Attestor, **fields: Any) -> Attestor:
        return replace(
            base,
            ignore_log=self.rekor.ignore_tlog,
            log_keys=self.rekor.pubkey,
            ignore_sct=self.ctlog.ignore_sct,
            sct_keys=self.ctlog.pubkey,
            timestamp_chain=self.ctlog.tsa_cert_chain,
            **fields,
        )


class SecretReference(Spec):
    name: str = Field(min_length=1)
    namespace: str = Field(min_length=1)


class StaticKeys(_Logged):
    public_keys: KeysOrSecret = ""
    kms: KeysOrSecret = ""
    secret: SecretReference | None = None
    signature_algorithm: Algorithm = ""

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        exactly_one(self, "public_keys", "kms", "secret")
        return self

    def attestors(self, base: Attestor) -> Iterator[Attestor]:
        """Each key of several counts as an entry of its own."""
        secret = self.secret and f"{SECRET_SCHEME}{self.secret.namespace}/{self.secret.name}"
        for key in _AFTER_A_KEY.split(secret or self.public_keys or self.kms):
            yield self.logged(base, algorithm=self.signature_algorithm or base.algorithm, **key_fields(key))


class CertificateSpec(_Logged):
    cert: Certificates = ""
    cert_chain: Certificates = ""

    @model_validator(mode="after")
    def _has_either(self) -> Self:
        if not (self.cert or self.cert_chain):
            raise ValueError("this needs a cert, a certChain or both")
        return self


class Keyless(_Logged):
    issuer: str = ""
    issuer_reg_exp: Regex = ""
    subject: str = ""
    subject_reg_exp: Regex = ""
    roots: Certificates = ""
    additional_extensions: dict[str, str] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _names_each_once(self) -> Self:
        for name in ("issuer", "subject"):
            if getattr(self, name):
                exactly_one(self, name, f"{name}_reg_exp")
        return self

    def attestor(self, base: Attestor) -> Attestor:
        identity = Identity(
            identity_pattern(self.issuer, self.issuer_reg_exp, wildcards=True),
            identity_pattern(self.subject, self.subject_reg_exp, wildcards=True),
            tuple(
                (k, identity_pattern(v, "", wildcards=True)) for k, v in self.additional_extensions.items()
            ),
        )
        identities = (identity,) if identity != Identity() else ()
        return self.logged(base, roots=self.roots or base.roots, identities=identities)


class Entry(Spec):
    keys: StaticKeys | None = None
    certificates: CertificateSpec | None = None
    keyless: Keyless | None = None
    attestor: "AttestorSet | None" = None
    annotations: dict[str, str] = Field(default_factory=dict)
    repository: RepositoryName = ""
    signature_algorithm: Algorithm = ""

    @model_validator(mode="after")
    def _has_one_kind(self) -> Self:
        exactly_one(self, "keys", "certificates", "keyless", "attestor")
        return self

    def members(self, outer: Attestor) -> Iterator[Attestor | Quorum]:
        base = replace(
            outer,
            annotations=tuple(self.annotations.items()) or outer.annotations,
            repository=self.repository or outer.repository,
            algorithm=self.signature_algorithm or outer.algorithm,
        )
        if self.keys:
            yield from self.keys.attestors(base)
        elif given := self.certificates:
            yield given.logged(base, certificate=given.cert, roots=given.cert_chain)
        elif self.keyless:
            yield self.keyless.attestor(base)
        elif self.attestor:
            yield self.attestor.quorum(base)


class AttestorSet(Spec):
    count: int = Field(0, ge=0)
    entries: tuple[Entry, ...] = Field(min_length=1)

    @model_validator(mode="after")
    def _can_be_met(self) -> Self:
        members = self.quorum(Attestor()).members
        # A variable may turn out to hold several keys.
        if self.count > len(members) and "{{" not in str(members):
            raise ValueError(f"the count is {self.count}, of only {len(members)}; lower it, or add entries")
        return self

    def quorum(self, base: Attestor) -> Quorum:
        members = tuple(member for entry in self.entries for member in entry.members(base))
        return Quorum(self.count or len(members), members)


class Attestation(Spec):
    name: str = ""
    type: str = ""
    predicate_type: str = ""
    attestors: tuple[AttestorSet, ...] = ()
    conditions: tuple[WrittenConditions, ...] = ()

    @model_validator(mode="after")
    def _has_a_type(self) -> Self:
        if not (self.type or self.predicate_type):
            raise ValueError("this needs a type, such as https://slsa.dev/provenance/v1")
        return self


class AttestationCheck(Spec):
    message: str = ""
    deny: Deny | None = None


class Verification(Spec):
    type: Literal["Cosign", "SigstoreBundle"] = "Cosign"
    failure_action: Action | None = None
    image_references: tuple[str, ...] = ()
    skip_image_references: tuple[str, ...] = ()
    attestors: tuple[AttestorSet, ...] = ()
    attestations: tuple[Attestation, ...] = ()
    validation: AttestationCheck | None = Field(None, alias="validate")
    repository: RepositoryName = ""
    mutate_digest: bool = True
    verify_digest: bool = True
    required: bool = True
    use_cache: bool = True
    cosign_oci11: bool = Field(False, alias="cosignOCI11")
    """Referrers are always looked at."""
    image_registry_credentials: RegistryCredentials = Field(
        default_factory=RegistryCredentials.model_construct
    )
    # The spelling from before `attestors`.
    image: str = ""
    key: KeysOrSecret = ""
    issuer: str = ""
    subject: str = ""
    roots: Certificates = ""
    additional_extensions: dict[str, str] = Field(default_factory=dict)
    annotations: dict[str, str] = Field(default_factory=dict)

    @field_validator("type", mode="before")
    @classmethod
    def _is_not_notary(cls, value: object) -> object:
        if value in ("Notary", "NotaryV2"):
            raise ValueError(NO_NOTARY)
        return value

    @model_validator(mode="after")
    def _names_images(self) -> Self:
        if not self.patterns:
            raise ValueError("this names no image; add imageReferences")
        return self

    @property
    def patterns(self) -> tuple[str, ...]:
        return (*self.image_references, self.image) if self.image else self.image_references

    def signers(self, attestation: Attestation | None = None) -> list[Quorum]:
        """Those of the image, or of an attestation. The old spelling is for attestations, if any."""
        base = Attestor(
            roots=self.roots, annotations=tuple(self.annotations.items()), repository=self.repository
        )
        sets = [one.quorum(base) for one in (attestation or self).attestors]
        if (old := self._old_attestors(base)) and (attestation or not self.attestations):
            sets.append(Quorum(len(old), old))
        return sets or ([Quorum(1, (replace(base, ignore_sct=True),))] if attestation else [])

    def _old_attestors(self, base: Attestor) -> tuple[Attestor, ...]:
        if self.key:
            return tuple(StaticKeys.model_construct(public_keys=self.key).attestors(base))
        if not (self.issuer or self.subject):
            return ()
        keyless = Keyless.model_construct(
            issuer=self.issuer, subject=self.subject, additional_extensions=self.additional_extensions
        )
        return (keyless.attestor(base),)
