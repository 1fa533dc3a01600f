"""Gatehouse's own Secrets and accounts in the cluster. The chart sets the variables."""

from dataclasses import dataclass

from admission.base.errors import LookupFailed
from admission.base.wildcard import wildcard_match
from admission.values import Json, dig, dig_list


@dataclass(frozen=True, slots=True)
class Own:
    secrets: tuple[str, ...] = ()
    """NAMESPACE/NAME, with wildcards."""
    webhook_account: str = ""
    """NAMESPACE/NAME, as is the next. Empty stands for the account that asks."""
    worker_account: str = ""

    def withheld_from(self, reply: Json) -> Json:
        """It goes by the reply, since many paths lead to one Secret. Raises LookupFailed for one alone."""
        if not self.secrets:
            return reply
        if dig(reply, "kind") == "SecretList":
            return reply | {"items": [one for one in dig_list(reply, "items") if not self._is_ours(one)]}
        for one in (reply, dig(reply, "object")):  # the second is a watch's
            if dig(one, "kind") == "Secret" and self._is_ours(one):
                raise LookupFailed(f"the Secret {_title(one)} is Gatehouse's own, and closed to policies")
        return reply

    def _is_ours(self, secret: Json) -> bool:
        return any(wildcard_match(pattern, _title(secret)) for pattern in self.secrets)


def _title(secret: Json) -> str:
    return f"{dig(secret, 'metadata', 'namespace')}/{dig(secret, 'metadata', 'name')}"
