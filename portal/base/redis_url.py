"""What REDIS_URL means to Celery. Left to itself, it would accept any certificate."""

import ssl
from typing import Any
from urllib.parse import parse_qsl, urlencode, urlsplit

from admission.base.errors import PolicyError
from portal.base.ca_files import checked_authorities

CA_VARIABLE = "GATEHOUSE_REDIS_CA"

_SCHEMES = ("redis", "rediss", "sentinel", "sentinels")
_VERIFY_MODES = {"required": ssl.CERT_REQUIRED, "optional": ssl.CERT_REQUIRED, "none": ssl.CERT_NONE}
_TLS_PARAMETERS = ("ssl_cert_reqs", "ssl_check_hostname", "ssl_ca_certs", "ssl_certfile", "ssl_keyfile")
_TIMEOUTS = {"socket_timeout": 5, "socket_connect_timeout": 2}
_SENTINEL_EXAMPLE = "sentinel://HOST:26379,HOST:26379/0?master_name=NAME"


def broker_settings(text: str, ca: str = "") -> dict[str, Any]:
    """Raises PolicyError, which never repeats the URL: it may hold a password."""
    text = text.strip()
    if text.startswith("redis+socket://") and not ca:
        return {"broker_url": text, "broker_transport_options": _TIMEOUTS}
    try:
        url = urlsplit(text)
        login, at, listed = url.netloc.rpartition("@")
        hosts = listed.split(",")
        named = all((place := urlsplit(f"//{host}")).hostname and place.port != 0 for host in hosts)
    except ValueError:
        named = False
    if ";" in text or not named or url.scheme not in _SCHEMES or url.fragment:
        fix = f"give one such as rediss://:PASSWORD@HOST:6379/0 or {_SENTINEL_EXAMPLE}"
        raise _mistake(
            "it is no URL of Redis", f"{fix}, with a password's special characters percent-encoded"
        )
    if not (url.path.strip("/") or "0").isdecimal():
        raise _mistake("its path is not the number of a database", "end it with /0")
    query = dict(parse_qsl(url.query))
    tls = _tls(url.scheme, {name: query.pop(name) for name in list(query) if name.startswith("ssl")}, ca)
    if url.scheme.startswith("sentinel"):
        scheme, options = "sentinel", _sentinel_options(query, tls)
    elif len(hosts) > 1 or "master_name" in query:
        raise _mistake("several hosts and master_name are for Sentinel", f"give {_SENTINEL_EXAMPLE}")
    else:
        scheme, options = "rediss" if tls else "redis", {}
    ending = f"{url.path}?{urlencode(query)}".removesuffix("?")
    return {
        "broker_url": ";".join(f"{scheme}://{login}{at}{host}{ending}" for host in hosts),
        "broker_use_ssl": tls,
        "broker_transport_options": _TIMEOUTS | options,
    }


def _tls(scheme: str, given: dict[str, str], ca: str) -> dict[str, Any]:
    """Empty for a plain connection. `given` holds the URL's own parameters."""
    if scheme in ("redis", "sentinel") and not given:
        if ca:
            raise _mistake(f"{CA_VARIABLE} is set, but {scheme}:// has no TLS", f"begin it with {scheme}s://")
        return {}
    if given.keys() - set(_TLS_PARAMETERS):
        raise _mistake("it has an unknown parameter for TLS", f"use {', '.join(_TLS_PARAMETERS)}")
    mode = _VERIFY_MODES.get(given.get("ssl_cert_reqs", "required").lower().removeprefix("cert_"))
    if mode is None or (ca and mode == ssl.CERT_NONE):
        raise _mistake("its ssl_cert_reqs is unknown, or would leave the CA unused", "leave it out")
    checks_name = mode == ssl.CERT_REQUIRED and given.get("ssl_check_hostname", "").lower() != "false"
    tls: dict[str, Any] = given | {"ssl_cert_reqs": mode, "ssl_check_hostname": checks_name}
    if file := given.get("ssl_ca_certs") or ca:
        tls["ssl_ca_certs"] = checked_authorities(file, CA_VARIABLE if file == ca else "REDIS_URL")
    return tls


def _sentinel_options(query: dict[str, str], tls: dict[str, Any]) -> dict[str, Any]:
    """Takes its parameters out of the query. The URL's own user and password are the master's."""
    master = query.pop("master_name", "")
    login = {name: query.pop(f"sentinel_{name}", None) for name in ("username", "password")}
    if not master or query:
        fix = f"give {_SENTINEL_EXAMPLE}, and sentinel_username and sentinel_password if they are needed"
        raise _mistake("it has an unknown parameter" if master else "it names no master", fix)
    return {"master_name": master, "sentinel_kwargs": _TIMEOUTS | login | tls | {"ssl": bool(tls)}}


def _mistake(cause: str, fix: str) -> PolicyError:
    return PolicyError(cause, fix=fix, place="REDIS_URL")
