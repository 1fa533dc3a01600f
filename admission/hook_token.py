"""The secret last segment of each hook's path, by which the webhook knows the apiserver."""

import re
import secrets

_PREFIX = "token-"
_TOKEN = re.compile(rf"{_PREFIX}[0-9a-f]{{32}}")
_IN_A_PATH = re.compile(rf"/{_TOKEN.pattern}".encode())
_HIDDEN = f"/{_PREFIX}hidden".encode()


def new_token() -> str:
    """A Service's path takes only what a DNS name may hold."""
    return _PREFIX + secrets.token_hex(16)


def token_in(path: str) -> str:
    """Empty if the path has none."""
    last = path.rpartition("/")[2]
    return last if _TOKEN.fullmatch(last) else ""


def without_tokens(content: bytes | bytearray) -> bytes:
    """They are in the webhook configurations, and in the apiserver's errors and the Events that quote one."""
    return _IN_A_PATH.sub(_HIDDEN, content)
