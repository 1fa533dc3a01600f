"""The fields of ImageValidatingPolicy, and the attestors that they stand for."""

from collections.abc import Mapping
from typing import Any, Self

from pydantic import Field, ValidationInfo, field_validator, model_validator

from admission.documents.schema import Spec
from admission.images.queries import Attestor, Identity
from admission.images.spec import (
    NO_NOTARY,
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
from admission.languages.kubernetes_cel.spec import NamedExpression
from admission.policies.kyverno.spec import exactly_one
from admission.policies.kyverno_cel.validating import ValidatingSpec
from admission.values import Json, Path, dig_map

_PUBLIC_TUF = "https://tuf-repo-cdn.sigstore.dev"
_KEY, _ROOT = ("key", "expression"), ("trustedRoot", "expression")
_CERTIFICATE, _CHAIN = ("certificate", "cert", "expression"), ("certificate", "certChain", "expression")


class ImageMatch(Spec):
    glob: str = ""
    expression: str = ""

    @model_validator(mode="after")
    def _has_one_form(self) -> Self:
        exactly_one(self, "glob", "expression")
        return self


class Key(Spec):
    data: KeysOrSecret = ""
    kms: KeysOrSecret = ""
    expression: str = ""
    hash_algorithm: Algorithm = ""

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        exactly_one(self, "data", "kms", "expression")
        return self


class Pem(Spec):
    value: Certificates = ""
    expression: str = ""


class CertificateSpec(Spec):
    cert: Pem = Field(default_factory=Pem.model_construct)
    cert_chain: Pem = Field(default_factory=Pem.model_construct)

    @model_validator(mode="after")
    def _has_either(self) -> Self:
        if not any(one.value or one.expression for one in (self.cert, self.cert_chain)):
            raise ValueError("this needs a cert, a certChain or both")
        return self


class IdentitySpec(Spec):
    issuer: str = ""
    issuer_reg_exp: Regex = ""
    subject: str = ""
    subject_reg_exp: Regex = ""
    subject_expression: str = ""

    @model_validator(mode="after")
    def _names_someone(self) -> Self:
        if self.subject_reg_exp and self.subject_expression:
            exactly_one(self, "subject_reg_exp", "subject_expression")
        if not any(value for _, value in self):
            raise ValueError("this names nobody; give an issuer and a subject")
        return self

    def identity(self, computed_subject: str, extensions: Mapping[str, str]) -> Identity:
        """As in cosign, a regular expression takes the place of the plain name."""
        return Identity(
            self.issuer_reg_exp or identity_pattern(self.issuer, "", wildcards=False),
            computed_subject or self.subject_reg_exp or identity_pattern(self.subject, "", wildcards=False),
            tuple((name, identity_pattern(text, "^$", wildcards=True)) for name, text in extensions.items()),
        )


class Keyless(Spec):
    identities: tuple[IdentitySpec, ...] = Field(min_length=1)
    roots: Certificates = ""
    additional_extensions: dict[str, str] = Field(default_factory=dict)


class TrustedRoot(Spec):
    value: str = ""
    expression: str = ""

    @model_validator(mode="after")
    def _has_one_form(self) -> Self:
        exactly_one(self, "value", "expression")
        if self.value:
            from admission.images.trust import parse_trust_root

            parse_trust_root(self.value.encode())
        return self


class SecretName(Spec):
    name: str = Field(min_length=1)


class Source(Spec):
    repository: RepositoryName = ""
    pull_secrets: tuple[SecretName, ...] = Field((), alias="PullSecrets")
    tag_prefix: str = Field("", pattern=r"^[\w.-]*$")


class Logs(Spec):
    url: str = ""
    """Never called: the proof comes with the signature."""
    rekor_pub_key: Keys = ""
    ct_log_pub_key: Keys = ""
    tsa_cert_chain: Certificates = ""
    insecure_ignore_tlog: bool = False
    insecure_ignore_sct: bool = Field(False, alias="insecureIgnoreSCT")


class TufRoot(Spec):
    data: str = ""
    path: str = ""


class Tuf(Spec):
    mirror: str = ""
    root: TufRoot = Field(default_factory=TufRoot.model_construct)


class Cosign(Spec):
    key: Key | None = None
    keyless: Keyless | None = None
    certificate: CertificateSpec | None = None
    source: Source = Field(default_factory=Source.model_construct)
    ctlog: Logs = Field(default_factory=Logs.model_construct)
    trusted_root: TrustedRoot | None = None
    tuf: Tuf | None = None
    annotations: dict[str, str] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _has_one_kind(self) -> Self:
        exactly_one(self, "key", "keyless", "certificate")
        return self

    @field_validator("tuf")
    @classmethod
    def _is_the_public_root(cls, tuf: Tuf, info: ValidationInfo) -> Tuf:
        is_private = tuf.root.data or tuf.root.path or (tuf.mirror or _PUBLIC_TUF).rstrip("/") != _PUBLIC_TUF
        if is_private and not info.data.get("trusted_root"):
            raise ValueError(
                "a TUF repository is not read; give its root as trustedRoot or with --trust-root"
            )
        return tuf

    def expressions(self) -> dict[Path, str]:
        """By their place below `cosign`."""
        found: dict[Path, str] = {_KEY: self.key.expression} if self.key else {}
        if given := self.certificate:
            found = {_CERTIFICATE: given.cert.expression, _CHAIN: given.cert_chain.expression}
        for index, one in enumerate(self.keyless.identities if self.keyless else ()):
            found[_subject_at(index)] = one.subject_expression
        if self.trusted_root:
            found[_ROOT] = self.trusted_root.expression
        return {path: source for path, source in found.items() if source}

    def attestor(self, results: Mapping[Path, str]) -> Attestor:
        """`results` are those of the `expressions`."""
        fields: dict[str, Any] = {}
        if self.key:
            fields = key_fields(results.get(_KEY) or self.key.data or self.key.kms)
            fields["algorithm"] = self.key.hash_algorithm or "sha256"
        elif self.certificate:
            fields["certificate"] = results.get(_CERTIFICATE, self.certificate.cert.value)
            fields["roots"] = results.get(_CHAIN, self.certificate.cert_chain.value)
        elif self.keyless:
            fields["identities"] = tuple(
                one.identity(results.get(_subject_at(index), ""), self.keyless.additional_extensions)
                for index, one in enumerate(self.keyless.identities)
            )
            fields["roots"] = self.keyless.roots
        if self.trusted_root:
            fields["trust_root"] = results.get(_ROOT, self.trusted_root.value)
        return Attestor(
            ignore_log=self.ctlog.insecure_ignore_tlog,
            log_keys=self.ctlog.rekor_pub_key,
            ignore_sct=self.ctlog.insecure_ignore_sct,
            sct_keys=self.ctlog.ct_log_pub_key,
            timestamp_chain=self.ctlog.tsa_cert_chain,
            annotations=tuple(self.annotations.items()),
            repository=self.source.repository,
            tag_prefix=self.source.tag_prefix,
            **fields,
        )


def _subject_at(index: int) -> Path:
    return ("keyless", "identities", index, "subjectExpression")


class AttestorSpec(Spec):
    name: str = Field(min_length=1)
    cosign: Cosign

    @model_validator(mode="before")
    @classmethod
    def _is_not_notary(cls, data: Json) -> Json:
        if dig_map(data).get("notary") is not None:
            raise ValueError(NO_NOTARY)
        return data


class InToto(Spec):
    type: str = Field(min_length=1)


class AttestationSpec(Spec):
    name: str = Field(min_length=1)
    intoto: InToto

    @model_validator(mode="before")
    @classmethod
    def _is_not_a_referrer(cls, data: Json) -> Json:
        if dig_map(data).get("referrer") is not None:
            raise ValueError(
                "only Notary signs a referrer, and it is not supported; attest with cosign, and use intoto"
            )
        return data


class Digests(Spec):
    mutate_digest: bool = True
    verify_digest: bool = True
    required: bool | None = None


class ImageValidatingSpec(ValidatingSpec):
    match_image_references: tuple[ImageMatch, ...] = ()
    images: tuple[NamedExpression, ...] = ()
    attestors: tuple[AttestorSpec, ...] = ()
    attestations: tuple[AttestationSpec, ...] = ()
    credentials: RegistryCredentials = Field(default_factory=RegistryCredentials.model_construct)
    validation_configurations: Digests = Field(default_factory=Digests.model_construct)

    @property
    def is_required(self) -> bool:
        """A policy with no attestor counts on other policies only if it says so."""
        required = self.validation_configurations.required
        return bool(self.attestors) if required is None else required
