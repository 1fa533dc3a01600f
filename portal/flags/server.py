"""The checks of --server and --token, for commands that call a portal elsewhere."""

import ipaddress
import re
from urllib.parse import urlsplit

from portal.flags.errors import BadInput


def portal_url(text: str) -> str:
    """The errors do not repeat it, since it may hold a secret."""
    try:
        url = urlsplit(text.strip())
        whole = url.scheme in ("http", "https") and url.port != 0
    except ValueError:
        whole = False
    if not whole or not url.hostname:
        raise BadInput("--server is no URL; give one such as https://gatehouse.example.com")
    if "@" in url.netloc or url.query or url.fragment:
        raise BadInput("--server holds more than an address; give the token in GATEHOUSE_TOKEN")
    if url.scheme == "http" and not _is_loopback(url.hostname):
        raise BadInput(
            "plain HTTP would show the token to the network; use https, or a port-forward to localhost"
        )
    return f"{url.scheme}://{url.netloc}{re.sub(r'(/admin|/api/v1)?/*$', '', url.path)}"


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def checked_token(text: str | None, source: str) -> str:
    if not (token := (text or "").strip()):
        raise BadInput(f"--server needs a token; make one {source}, and set GATEHOUSE_TOKEN")
    if not re.fullmatch(r"[-\w]+", token, re.ASCII):
        raise BadInput(
            "the token holds characters that no token has; give it alone, without quotes or Bearer"
        )
    return token
