"""The config fields that say where a webhook is, and who calls it."""

import base64
import re
import ssl
from contextlib import suppress
from typing import Annotated, NoReturn
from urllib.parse import urlsplit

from pydantic import AfterValidator

from admission.base.dns import DNS_LABEL


def checked_url(text: str, schemes: tuple[str, ...] = ("https",)) -> str:
    with suppress(ValueError):
        url = urlsplit(text)
        plain = "@" not in url.netloc and not re.search(r"[?#\s]", text)
        if plain and url.scheme in schemes and url.hostname and url.port != 0:
            return text
    raise ValueError("this is no webhook's URL; write https://HOST[:PORT][/PATH], with no user, ? or #")


def _pem(text: str) -> str:
    """From base64, as Kubernetes has it, or from PEM as it is."""
    if not text:
        return ""
    try:
        pem = text if "-----BEGIN" in text else base64.b64decode(text).decode()
        if "PRIVATE KEY" not in pem:
            ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=pem)
            return pem
    except (ValueError, TypeError, ssl.SSLError):
        raise ValueError("this holds no certificate; give the CA's PEM text, in base64 or as it is") from None
    raise ValueError("this holds a private key, which is never stored; give only the CA's certificates")


def _secret(text: str) -> str:
    if not re.fullmatch(rf"{DNS_LABEL}/[a-z0-9]([-a-z0-9.]{{0,251}}[a-z0-9])?", text):
        raise ValueError("this is no Secret's name; write NAMESPACE/NAME")
    return text


def _address(text: str) -> str:
    found = re.fullmatch(r"(?:[-\w.]+|\[[0-9a-fA-F:.]+\]):([0-9]{1,5})", text, re.ASCII)
    if not found or not 0 < int(found[1]) < 65536:
        raise ValueError(f"{text!r} is no address; write HOST:PORT")
    return text


def _unread(name: str) -> NoReturn:
    raise ValueError("a stored config may not name a file; run `gatehouse import` where the file is")


CaBundle = Annotated[str, AfterValidator(_pem)]
SecretName = Annotated[str, AfterValidator(_secret)]
Address = Annotated[str, AfterValidator(_address)]
UnreadFile = Annotated[str, AfterValidator(_unread)]
"""A local import replaces such a field with what the file holds."""
