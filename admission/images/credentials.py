"""Logins and keys. They are read behind the door, so no rule or record ever holds them."""

import base64
import codecs
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

import orjson

from admission.base.errors import LookupFailed
from admission.base.wildcard import wildcard_match
from admission.cluster.connection import SOME_NAMESPACE, Connection
from admission.cluster.queries import AnswerSource, Get
from admission.images.credential_helper import CredentialHelper
from admission.images.login import IDENTITY_TOKEN, Login
from admission.images.queries import RegistryAccess
from admission.images.reference import DOCKER_HUB, Reference
from admission.images.shared_calls import Flights, Kept, Turn
from admission.values import Json, JsonObject, dig, dig_map

_THE_FILE = "the file of --registry-config"
_DOCKER_HUB_SERVER = "https://index.docker.io/v1/"


class Credentials:
    def __init__(self, cluster: AnswerSource, connection: Connection) -> None:
        self._cluster = cluster
        self._place = connection.place_secret
        self._is_allowed = connection.allows_secret
        self._file = connection.registry_config
        self._flights = Flights()
        self._helper = lru_cache(maxsize=256)(CredentialHelper)

    def public_key(self, secret: str, turn: Turn) -> str:
        key = self._data(secret, turn, required=True).get("cosign.pub")
        if not key:
            raise LookupFailed(f"the Secret {secret} has no key named cosign.pub")
        return key.decode(errors="replace")

    def login(self, image: Reference, access: RegistryAccess, turn: Turn) -> Login | CredentialHelper | None:
        """From the first source that has one: the policy's Secrets, the pod's, then --registry-config."""
        for source, config in self._configs(access, turn):
            try:
                # Only the administrator's file may name a program.
                find = self._in_file if source is _THE_FILE else _login_in
                if login := find(orjson.loads(config), image):
                    return login
            except (ValueError, TypeError):
                raise LookupFailed(f"{source} is not in the form of Docker's config.json") from None
        return None

    def _in_file(self, config: Json, image: Reference) -> Login | CredentialHelper | None:
        server = _DOCKER_HUB_SERVER if image.registry in DOCKER_HUB else image.registry
        for name in _covering(dig_map(config, "credHelpers"), image):
            if name:
                return self._helper(name, server, is_required=True)
        if login := _login_in(config, image):
            return login
        store = dig(config, "credsStore")
        return self._helper(store, server, is_required=False) if store else None

    def _configs(self, access: RegistryAccess, turn: Turn) -> Iterator[tuple[str, bytes]]:
        named = [self._placed(secret, access.namespace) for secret in access.secrets]
        for secret in (*named, *filter(self._is_allowed, access.pod_secrets)):
            data = self._data(secret, turn, required=secret in named)
            if config := data.get(".dockerconfigjson") or data.get(".dockercfg"):
                yield f"the Secret {secret}", config
            elif secret in named:
                raise LookupFailed(f"the Secret {secret} is no pull secret: it has no .dockerconfigjson")
        # The administrator's own logins would let a tenant's policy read other people's images.
        if self._file and not access.namespace:
            yield _THE_FILE, _read(self._file)

    def _placed(self, secret: str, namespace: str) -> str:
        """A bare name is in the policy's namespace or, if it has none, where --allow-secret has it."""
        wanted = self._place(f"{namespace}/{secret}" if namespace and "/" not in secret else secret)
        if self._is_allowed(wanted) and not wanted.startswith(f"{SOME_NAMESPACE}/"):
            return wanted
        raise LookupFailed(f"the Secret {secret} may not be used; allow it with --allow-secret {wanted}")

    def _data(self, secret: str, turn: Turn, *, required: bool) -> dict[str, bytes]:
        namespace, _, name = secret.partition("/")
        query = Get("v1", "secrets", namespace, name)

        def read(turn: Turn) -> Kept:
            found = self._cluster.answer(query, turn.deadline)
            wanted = dig_map(found, "data").keys() & {"cosign.pub", ".dockerconfigjson", ".dockercfg"}
            data = {key: base64.b64decode(found["data"][key]) for key in wanted}
            return Kept(found and data, size=sum(map(len, data.values())))

        data: dict[str, bytes] | None = self._flights.get(secret, read, turn)
        if data is None and required:
            raise LookupFailed(f"there is no Secret {secret}")
        return data or {}


def names_registry(file: Path | None, registry: str) -> bool:
    """Whether the file of --registry-config has an entry for it, or a store for all. Raises LookupFailed."""
    try:
        config = orjson.loads(_read(file)) if file else {}
    except ValueError:
        raise LookupFailed(f"{_THE_FILE} is not in the form of Docker's config.json") from None
    names = (*dig_map(config, "credHelpers"), *dig_map(config, "auths"))
    return bool(dig(config, "credsStore")) or any(_is_host(_split(name)[0], registry) for name in names)


def _read(file: Path) -> bytes:
    try:
        return file.read_bytes().removeprefix(codecs.BOM_UTF8)
    except OSError as error:
        raise LookupFailed(f"{_THE_FILE} cannot be read: {error.strerror}") from None


def _covering(entries: JsonObject, image: Reference) -> Iterator[Json]:
    """As for the kubelet, a name may have wildcards and a path. The longest that fits comes first."""
    return (entries[name] for name in sorted(entries, key=len, reverse=True) if _covers(name, image))


def _login_in(config: Json, image: Reference) -> Login | None:
    for entry in _covering(dig_map(config, "auths") or dig_map(config), image):
        if token := dig(entry, "identitytoken"):
            return Login(IDENTITY_TOKEN, str(token))
        if auth := dig(entry, "auth"):
            username, _, password = base64.b64decode(auth).decode().partition(":")
            return Login(username, password)
        if password := dig(entry, "password"):
            return Login(str(dig(entry, "username")), str(password))
    return None


def _covers(name: str, image: Reference) -> bool:
    host, path = _split(name)
    if path not in ("", "v1", "v2") and not f"{image.repository}/".startswith(f"{path}/"):
        return False
    return _is_host(host, image.registry)


def _split(name: str) -> tuple[str, str]:
    host, _, path = name.rpartition("://")[2].rstrip("/").partition("/")
    return host, path


def _is_host(host: str, registry: str) -> bool:
    if host in DOCKER_HUB:
        return registry in DOCKER_HUB
    patterns, labels = host.lower().split("."), registry.lower().split(".")
    return len(patterns) == len(labels) and all(map(wildcard_match, patterns, labels))
