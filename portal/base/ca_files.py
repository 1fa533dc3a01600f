"""The CA files of the database and the broker."""

import ssl
from pathlib import Path

from admission.base.errors import PolicyError


def checked_authorities(file: str, place: str) -> str:
    """Its absolute path. At a connection, a bad file would only look like a server that is away."""
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(file)
    except OSError as error:
        why = (
            "holds no certificate" if isinstance(error, ssl.SSLError) else f"cannot be read: {error.strerror}"
        )
        raise PolicyError(f"{file} {why}", fix="name a PEM file with the server's CA", place=place) from None
    return str(Path(file).absolute())
