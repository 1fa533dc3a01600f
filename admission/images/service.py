"""The answers to image queries, from registries. Each is worked out once, however many ask."""

import ssl
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from functools import cache, lru_cache, partial
from pathlib import Path

import orjson

from admission.base.errors import LookupFailed
from admission.base.limits import Deadline
from admission.cluster.connection import Connection
from admission.cluster.hosts import PUBLIC_REGISTRIES, AllowedHosts
from admission.cluster.live import Surroundings
from admission.cluster.outbound import Outbound, Tls
from admission.cluster.queries import AnswerSource
from admission.images.credentials import Credentials
from admission.images.keys import SignatureRejected
from admission.images.layouts import Signature
from admission.images.queries import ANY_STATEMENT, ImageQuery, Prefetch, ResolveImage, VerifyImage
from admission.images.reference import DEFAULT_REGISTRY, Reference, parse_reference
from admission.images.registry import Repository
from admission.images.shared_calls import Flights, Kept, Patience, Turn
from admission.images.signatures import among_referrers, under_tag
from admission.images.trust import PUBLIC_ROOT_FILE, TrustRoot, parse_trust_root
from admission.images.verification import NO_CERTIFICATE, OTHER_KEY, Verifier
from admission.values import Json, JsonObject, dig, dig_list

VERIFIED_SECONDS = 3600
STATEMENT_SECONDS = 60
"""Short, as a scan's result is replaced under the same digest."""
CALLS_PER_REGISTRY = 16


def open_service(surroundings: Surroundings) -> "Images":
    return Images(surroundings, surroundings.connection)


class Images:
    """Safe to share between threads."""

    def __init__(self, cluster: AnswerSource, connection: Connection) -> None:
        self._connection = connection
        # Its own way out, so that the public registries are not open to a policy's other calls.
        self._outbound = Outbound(AllowedHosts((*PUBLIC_REGISTRIES, *connection.allowed_hosts)))
        self._credentials = Credentials(cluster, connection)
        self._flights = Flights()
        self._patience = Patience()
        self._tls = Tls(_with_system_roots(_read(connection.registry_ca)) if connection.registry_ca else "")
        self._repository = lru_cache(maxsize=1024)(partial(Repository, self._outbound, self._tls))
        # A pool for each registry, so that one that hangs holds up no other.
        self._pool = lru_cache(maxsize=64)(lambda registry: ThreadPoolExecutor(CALLS_PER_REGISTRY, registry))
        self._trust_root = cache(self._read_trust_root)

    def close(self) -> None:
        self._pool.cache_clear()
        self._outbound.close()

    def answer(self, query: ImageQuery | Prefetch, deadline: Deadline) -> Json:
        turn = Turn.of(deadline)
        if isinstance(query, Prefetch):
            for each in query.queries:
                with suppress(LookupFailed):  # it comes up again when that query is asked
                    self._patience.expect(*self._start(each, turn), deadline)
            return None
        if isinstance(query, ResolveImage | VerifyImage):
            return self._patience.wait(*self._start(query, turn), deadline)
        return self._image_data(query, turn)

    def _start(self, query: ImageQuery, turn: Turn) -> tuple[str, Future[Json]]:
        """Gives the registry too. A key holds the login and the public key, so a changed Secret is a miss."""
        image = _parse(query.reference)
        if not isinstance(query, VerifyImage):
            repository = self._open(image, query, turn)
            return image.registry, self._flights.start(
                (repository, image.tag),
                lambda turn: Kept(repository.digest_of(image.tag, turn.deadline)),
                turn,
                self._pool(image.registry),
            )
        attestor = query.attestor
        if attestor.key_secret:
            attestor = replace(attestor, key=self._credentials.public_key(attestor.key_secret, turn))
        home = _parse(attestor.repository) if attestor.repository else image
        repository, check = self._open(home, query, turn), replace(query, attestor=attestor)
        work = partial(self._verify, repository, image.digest, check)
        return home.registry, self._flights.start((repository, check), work, turn, self._pool(home.registry))

    def _open(self, image: Reference, query: ImageQuery, turn: Turn) -> Repository:
        login = self._credentials.login(image, query.access, turn)
        return self._repository(image.registry, image.repository, login, query.access.insecure)

    def _verify(self, repository: Repository, digest: str, check: VerifyImage, turn: Turn) -> Kept:
        try:
            verifier = Verifier(check.attestor, self._trust_root())
        except ValueError as error:
            raise LookupFailed(f"the attestor cannot be used: {error}") from None
        statements: list[JsonObject] = []
        refusals: list[str] = []
        for signature in self._signatures(repository, digest, check, turn):
            turn.deadline.check()
            try:
                if (statement := verifier.verify(signature, digest, check.attestation)) is None:
                    continue
            except SignatureRejected as refusal:
                refusals.append(str(refusal))
                continue
            if not check.with_statements:
                return Kept({"refusal": "", "statements": []}, VERIFIED_SECONDS * check.use_cache)
            statements.append(statement)
        if statements:
            answer = {"refusal": "", "statements": statements}
            return Kept(answer, STATEMENT_SECONDS * check.use_cache, len(orjson.dumps(answer)))
        # A refusal is not kept: the next thing that its reader does is to sign the image.
        return Kept({"refusal": _most_telling(refusals, check.attestation), "statements": []})

    def _signatures(
        self, repository: Repository, digest: str, check: VerifyImage, turn: Turn
    ) -> Iterator[Signature]:
        """Attestors share what is fetched. Bundles are fetched only if the tag form does not settle it."""
        for fetch in (
            partial(under_tag, repository, digest, check.attestor.tag_prefix, check.attestation),
            partial(among_referrers, repository, digest, check.attestation),
        ):
            yield from self._flights.get((fetch.func, fetch.args), partial(_fetched, fetch), turn)

    def _image_data(self, query: ImageQuery, turn: Turn) -> JsonObject | None:
        image = _parse(query.reference)
        digest = image.digest or self._patience.wait(*self._start(query, turn), turn.deadline)
        repository = self._open(image, query, turn)
        if not digest:
            return None
        work = partial(_contents, repository, digest)
        flight = self._flights.start((repository, digest), work, turn, self._pool(image.registry))
        if not (contents := self._patience.wait(image.registry, flight, turn.deadline)):
            return None
        registry = "index.docker.io" if image.registry == DEFAULT_REGISTRY else image.registry
        return {
            "image": query.reference,
            "resolvedImage": f"{registry}/{image.repository}@{digest}",
            "registry": registry,
            "repository": image.repository,
            "identifier": image.digest or image.tag,
            "digest": digest,
            **({} if image.digest else {"tag": image.tag}),
            **contents,
        }

    def _read_trust_root(self) -> TrustRoot:
        return parse_trust_root(_read(self._connection.trust_root or PUBLIC_ROOT_FILE))


def _fetched(fetch: partial[list[Signature]], turn: Turn) -> Kept:
    signatures = fetch(turn.deadline)
    held = {part for one in signatures for part in (one.payload, one.blob)}  # shared within an envelope
    return Kept(signatures, size=sum(map(len, held)))


def _contents(repository: Repository, digest: str, turn: Turn) -> Kept:
    """Of an index, the image for linux/amd64, as in Kyverno, or else the first."""
    manifest, index = repository.manifest(digest, turn.deadline), {}
    if manifest and (listed := dig_list(manifest.content, "manifests")):
        index = {"imageIndex": manifest.content}
        platforms = [(dig(one, "platform", "os"), dig(one, "platform", "architecture")) for one in listed]
        chosen = platforms.index(("linux", "amd64")) if ("linux", "amd64") in platforms else 0
        manifest = repository.child(listed[chosen], turn.deadline)
    if manifest is None:
        return Kept(None)
    config = repository.parse(repository.blob(manifest.content.get("config"), turn.deadline))
    contents = {"manifest": manifest.content, "configData": config, **index}
    return Kept(contents, VERIFIED_SECONDS, len(orjson.dumps(contents)))


def _most_telling(refusals: list[str], attestation: str) -> str:
    is_signature = attestation in ("", ANY_STATEMENT)
    nothing = "it is not signed" if is_signature else f"it has no attestation of the type {attestation}"
    return min(refusals, key=lambda refusal: refusal in (OTHER_KEY, NO_CERTIFICATE), default=nothing)


def _parse(text: str) -> Reference:
    try:
        return parse_reference(text)
    except ValueError as error:
        raise LookupFailed(str(error)) from None


def _read(file: Path) -> bytes:
    try:
        return file.read_bytes()
    except OSError as error:
        raise LookupFailed(f"{file} cannot be read: {error.strerror}") from None


def _with_system_roots(pem: bytes) -> str:
    system = map(ssl.DER_cert_to_PEM_cert, ssl.create_default_context().get_ca_certs(binary_form=True))
    return "".join(system) + pem.decode("ascii", errors="ignore")
