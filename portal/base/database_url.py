"""What DATABASE_URL means to Django."""

import os
import ssl
import warnings
from pathlib import Path
from typing import Any

import environ

from admission.base.errors import PolicyError
from portal.base.ca_files import checked_authorities

CA_VARIABLE = "GATEHOUSE_DATABASE_CA"

# Without these, a database that vanishes without a word would hold a query for many minutes.
_TIMEOUTS = {"connect_timeout": 5, "keepalives_idle": 5, "tcp_user_timeout": 15_000}
_UNVERIFIED_MODES = ("disable", "allow", "prefer")


def database_settings(url: str, ca: str = "") -> dict[str, Any]:
    """Raises PolicyError, which never repeats the URL: it may hold a password."""
    try:
        with warnings.catch_warnings(action="ignore"):  # they quote it
            found: dict[str, Any] = environ.Env.db_url_config(url.strip())
    except ValueError:
        found = {}
    if not str(found.get("ENGINE")).startswith("django."):
        fix = "give postgres://USER:PASSWORD@HOST/NAME, with a password's special characters percent-encoded"
        raise PolicyError("it is no URL of a database", fix=fix, place="DATABASE_URL")
    found |= {"CONN_MAX_AGE": 300, "CONN_HEALTH_CHECKS": True}
    if "postgresql" in found["ENGINE"]:
        options = found.get("OPTIONS", {})
        found["OPTIONS"] = _TIMEOUTS | options | _tls(options, ca)
        # Such a cursor outlives its transaction, and a pooler then gives its session to another client.
        # So `QuerySet.iterator` holds every row; `portal.base.paging` does not.
        found["DISABLE_SERVER_SIDE_CURSORS"] = True
    return found


def _tls(options: dict[str, Any], ca: str) -> dict[str, str]:
    """Whoever asks for TLS has the server verified. With `require`, libpq would accept any certificate."""
    mode = options.get("sslmode") or os.environ.get("PGSSLMODE") or ("require" if ca else "prefer")
    if mode in _UNVERIFIED_MODES:
        if ca:
            cause = f"{CA_VARIABLE} is set, but sslmode={mode} lets a connection do without TLS"
            raise PolicyError(cause, fix="leave sslmode out", place="DATABASE_URL")
        return {}
    tls = {"sslmode": "verify-full" if mode == "require" else mode}
    named = options.get("sslrootcert") or ca or os.environ.get("PGSSLROOTCERT")
    if named and named != "system":
        tls["sslrootcert"] = checked_authorities(named, CA_VARIABLE if named == ca else "DATABASE_URL")
    elif tls["sslmode"] == "verify-full" and (named or not _has_libpqs_default_ca()):
        # The driver brings its own OpenSSL, which does not know where this system keeps them.
        tls["sslrootcert"] = ssl.get_default_verify_paths().cafile or "system"
    return tls


def _has_libpqs_default_ca() -> bool:
    return os.access(Path(os.environ.get("HOME", "/"), ".postgresql/root.crt"), os.R_OK)
