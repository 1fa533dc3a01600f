"""What a kind of document is for."""

from enum import StrEnum

GROUP = "gatehouse.dev"
API_VERSION = f"{GROUP}/v1"


class Role(StrEnum):
    POLICY = "policy"
    COMPANION = "companion"
    EXCEPTION = "exception"
    CHAIN = "chain"
    SETTINGS = "settings"
