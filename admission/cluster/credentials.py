"""The Secrets with which a call to another host logs in."""

import base64
import time

from admission.base.errors import LookupFailed
from admission.base.expiring_cache import ExpiringCache
from admission.base.limits import Deadline
from admission.cluster.connection import Connection
from admission.cluster.queries import AnswerSource, Get
from admission.values import dig_map

SECRET_SECONDS = 30
MAX_KEPT = 1024


class Credentials:
    """For services behind the door, so that no rule or record holds one. Safe to share between threads."""

    def __init__(self, cluster: AnswerSource, connection: Connection) -> None:
        self._cluster = cluster
        self._connection = connection
        self._kept = ExpiringCache[dict[str, str]](MAX_KEPT)

    def read(self, secret: str, wanted: tuple[str, ...], deadline: Deadline) -> dict[str, str]:
        """The values of NAMESPACE/NAME, which must have one of the `wanted` keys. Raises LookupFailed."""
        if not self._connection.allows_secret(secret):
            raise LookupFailed(f"the Secret {secret} may not be used; allow it with --allow-secret {secret}")
        values = self._kept.get((secret, wanted))
        if values is None:
            found = self._cluster.answer(Get("v1", "secrets", *secret.split("/")), deadline)
            if found is None:
                raise LookupFailed(f"there is no Secret {secret}")
            data = dig_map(found, "data")
            values = {key: base64.b64decode(value).decode(errors="replace") for key, value in data.items()}
            if values.keys().isdisjoint(wanted):
                names = f"{', '.join(wanted[:-1])} or {wanted[-1]}".removeprefix(" or ")
                raise LookupFailed(f"the Secret {secret} has no {names}")
            self._kept.keep((secret, wanted), values, until=time.monotonic() + SECRET_SECONDS)
        return values
