"""What rules ask about images. Queries name Secrets and never hold them, so all of them are recorded."""

import hashlib
from dataclasses import astuple, dataclass

import orjson

from admission.base.errors import LookupFailed
from admission.cluster.connection import Connection
from admission.cluster.hosts import service_namespace, split_host
from admission.cluster.queries import ServiceQuery
from admission.values import Json

ANY_STATEMENT = "*"


@dataclass(frozen=True, slots=True)
class RegistryQuery(ServiceQuery):
    service = "admission.images.service:open_service"

    def is_served(self, connection: Connection) -> bool:
        return connection.reads_registries

    def unserved(self) -> Json:
        raise LookupFailed("registries are not read; give --registry")


@dataclass(frozen=True, slots=True)
class RegistryAccess:
    """How a policy reaches registries. Secrets are named as [NAMESPACE/]NAME."""

    namespace: str = ""
    """A namespaced policy's."""
    secrets: tuple[str, ...] = ()
    pod_secrets: tuple[str, ...] = ()
    """The object's own pull secrets. One that is missing or not allowed is passed over."""
    insecure: bool = False


@dataclass(frozen=True, slots=True)
class ImageQuery(RegistryQuery):
    """A question for an image's registry."""

    reference: str
    access: RegistryAccess = RegistryAccess()

    def stays_in(self, namespace: str) -> bool:
        access, host = self.access, split_host(self.reference.partition("/")[0])[0]
        homes = {secret.rpartition("/")[0] or namespace for secret in (*access.secrets, *access.pod_secrets)}
        return {access.namespace, service_namespace(host) or namespace, *homes} == {namespace}


@dataclass(frozen=True, slots=True)
class ImageData(ImageQuery):
    """An image's `manifest`, `configData`, `resolvedImage` and so on, as in Kyverno's context files."""

    is_weighed = True


@dataclass(frozen=True, slots=True)
class Identity:
    """Whom a certificate must be for. Each field is a regular expression, and an empty one allows all."""

    issuer: str = ""
    subject: str = ""
    extensions: tuple[tuple[str, str], ...] = ()
    """By name or OID."""


@dataclass(frozen=True, slots=True)
class Attestor:
    """Who must have signed, and with what proof. Keys and certificates are PEM text.

    With a key, a Secret or a certificate, that is the signer. Otherwise the signature brings its own
    certificate, which must lead to `roots` or, without those, to the trust root.
    """

    key: str = ""
    key_secret: str = ""
    """NAMESPACE/NAME of a Secret with a `cosign.pub`."""
    algorithm: str = "sha256"
    certificate: str = ""
    roots: str = ""
    identities: tuple[Identity, ...] = ()
    """One of them must fit, if there are any."""
    ignore_log: bool = False
    log_keys: str = ""
    ignore_sct: bool = False
    sct_keys: str = ""
    timestamp_chain: str = ""
    annotations: tuple[tuple[str, str], ...] = ()
    repository: str = ""
    """Where the signatures are, if not beside the image."""
    tag_prefix: str = ""
    trust_root: str = ""
    """A Sigstore trust root as JSON, in place of the installation's."""

    @property
    def is_anyone(self) -> bool:
        return not (self.key or self.key_secret or self.certificate or self.roots or self.identities)


@dataclass(frozen=True, slots=True)
class ResolveImage(ImageQuery):
    """The digest that a tag stands for now, or None."""


@dataclass(frozen=True, slots=True)
class VerifyImage(ImageQuery):
    """Whether the attestor signed a digest, as {"refusal": why not, or "", "statements": [...]}."""

    attestor: Attestor = Attestor()
    attestation: str = ""
    """The predicate type of the attestations to look for, in place of a signature.

    With ANY_STATEMENT, either will do.
    """
    with_statements: bool = False
    """They can be large, so they are given only to a rule that reads them."""
    use_cache: bool = True

    @property
    def key(self) -> str:
        """A trust root is long, so its digest stands for it. Without one, older records have the same key."""
        reference, access, (*attestor, root), *rest = astuple(self)
        attestor += [hashlib.sha256(root.encode()).hexdigest()] if root else []
        return orjson.dumps([type(self).__name__, reference, access, attestor, *rest]).decode()

    def stays_in(self, namespace: str) -> bool:
        attestor = self.attestor
        return (
            ImageQuery.stays_in(self, namespace)
            and (not attestor.key_secret or attestor.key_secret.startswith(f"{namespace}/"))
            and ImageQuery(attestor.repository, self.access).stays_in(namespace)
        )


@dataclass(frozen=True, slots=True)
class Prefetch(RegistryQuery):
    """Starts these at once, so that asking each in turn takes only as long as the slowest. Gives None."""

    queries: tuple[ImageQuery, ...]

    @property
    def key(self) -> str:
        """It learns nothing, so a replay need not repeat it exactly."""
        return '["Prefetch"]'

    def unserved(self) -> None:
        return None

    def stays_in(self, namespace: str) -> bool:
        return all(query.stays_in(namespace) for query in self.queries)
