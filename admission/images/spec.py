"""The fields that both kinds of image policy have, and the check of their keys on save."""

import re
from typing import Annotated, Literal

from pydantic import AfterValidator

from admission.base.regex import compile_regex
from admission.documents.schema import Spec
from admission.images.queries import RegistryAccess
from admission.images.reference import parse_reference

SECRET_SCHEME = "k8s://"
NO_NOTARY = "Notary signatures are not supported; sign with cosign, or keep this policy on Kyverno"
NO_PROVIDERS = (
    "a policy cannot choose a cloud's login",
    "name that cloud's credential helper in the file of --registry-config",
)
ANY_SIGNER = ("anyone who can get a certificate passes this", "give a key, or an issuer and a subject")

_SECRET = re.compile(rf"{SECRET_SCHEME}[-a-z0-9]+/[-.a-z0-9]+")
_PRIVATE = "PRIVATE KEY-----"


def check_keys(text: str) -> str:
    """Raises ValueError unless this is PEM or names a Secret. The error never quotes it."""
    text = text.strip()
    if text.startswith(SECRET_SCHEME) and not _is_open(text):
        if not _SECRET.fullmatch(text):
            raise ValueError(f"a Secret is named as {SECRET_SCHEME}NAMESPACE/NAME")
        return text
    if re.match(r"[a-z]+://", text) and not text.startswith(SECRET_SCHEME):
        raise ValueError(
            "keys in a cloud key service or at a URL are not supported; "
            "export the key with `cosign public-key`, and give it here or in a Secret"
        )
    return _check_pem_keys(text)


def _check_pem_keys(text: str) -> str:
    if _PRIVATE in text:
        raise ValueError("this is a private key; give the public one, such as cosign.pub")
    if not _is_open(text):
        from admission.images.keys import load_keys

        load_keys(text)
    return text


def _check_certificates(text: str) -> str:
    if not _is_open(text):
        from admission.images.keys import load_certificates

        load_certificates(text)
    return text


def _check_regex(text: str) -> str:
    if not _is_open(text):
        compile_regex(text)
    return text


def _check_repository(text: str) -> str:
    if not _is_open(text):
        parse_reference(text)
    return text


def _is_open(text: str) -> bool:
    """Whether there is nothing to check, or nothing yet."""
    return not text or "{{" in text


KeysOrSecret = Annotated[str, AfterValidator(check_keys)]
Keys = Annotated[str, AfterValidator(_check_pem_keys)]
Certificates = Annotated[str, AfterValidator(_check_certificates)]
Regex = Annotated[str, AfterValidator(_check_regex)]
RepositoryName = Annotated[str, AfterValidator(_check_repository)]
Algorithm = Literal["", "sha224", "sha256", "sha384", "sha512"]


class RegistryCredentials(Spec):
    allow_insecure_registry: bool = False
    providers: tuple[Literal["default", "amazon", "azure", "google", "github"], ...] = ()
    secrets: tuple[str, ...] = ()

    @property
    def names_a_cloud(self) -> bool:
        return any(provider != "default" for provider in self.providers)

    def access(self, namespace: str) -> RegistryAccess:
        return RegistryAccess(namespace, self.secrets, insecure=self.allow_insecure_registry)


def key_fields(text: str) -> dict[str, str]:
    """An Attestor's fields for what `check_keys` lets through."""
    return (
        {"key_secret": text.removeprefix(SECRET_SCHEME)} if text.startswith(SECRET_SCHEME) else {"key": text}
    )


def identity_pattern(text: str, regex: str, *, wildcards: bool) -> str:
    """One regular expression for a name that is given as it is or, failing that, by an expression."""
    if not text:
        return regex
    special = {"*": ".*", "?": "."} if wildcards else {}
    return (
        "(?s)^" + "".join(special.get(c) or (c if c.isalnum() else f"\\x{{{ord(c):x}}}") for c in text) + "$"
    )
