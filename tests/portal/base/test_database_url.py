"""DATABASE_URL with TLS, on a real PostgreSQL."""

import pytest
from django.db import OperationalError
from django.db.utils import ConnectionHandler

from admission.base.errors import PolicyError
from devtools.credentials import write_certificate
from devtools.postgres import Postgres
from portal.base.database_url import database_settings


@pytest.fixture(scope="module")
def secured(installed):
    installed("postgres")
    with Postgres(tls=True) as server:
        yield server


@pytest.fixture
def connect(django_db_blocker, monkeypatch, tmp_path):
    """Gives "TLS", "plain", or why there is no connection."""
    monkeypatch.setenv("HOME", str(tmp_path))

    def connect(url, ca=""):
        connection = ConnectionHandler({"default": database_settings(url, ca)})["default"]
        with django_db_blocker.unblock():
            try:
                connection.ensure_connection()
                return "TLS" if connection.connection.pgconn.ssl_in_use else "plain"
            except OperationalError as error:
                return str(error)
            finally:
                connection.close()

    return connect


CASES = {  # name: (host, query, variables, the outcome)
    "required, an unknown CA": ("127.0.0.1", "sslmode=require", {}, "certificate verify failed"),
    "required by libpq's variable": ("127.0.0.1", "", {"PGSSLMODE": "require"}, "certificate verify failed"),
    "required, a CA of the system": ("127.0.0.1", "sslmode=require", {"SSL_CERT_FILE": "{ours}"}, "TLS"),
    "its CA": ("127.0.0.1", "", {"CA": "{ours}"}, "TLS"),
    "another CA": ("127.0.0.1", "", {"CA": "{another}"}, "certificate verify failed"),
    "another name": ("localhost", "", {"CA": "{ours}"}, "does not match host name"),
    "its CA in the URL": ("127.0.0.1", "sslmode=verify-full&sslrootcert={ours}", {}, "TLS"),
    "required, another name": ("localhost", "sslmode=require&sslrootcert={ours}", {}, "does not match"),
    "the name is waived": ("localhost", "sslmode=verify-ca", {"CA": "{ours}"}, "TLS"),
    "nothing is asked for": ("localhost", "", {}, "TLS"),
    "no TLS": ("localhost", "sslmode=disable", {}, "plain"),
}


@pytest.mark.parametrize("host, query, variables, expected", CASES.values(), ids=list(CASES))
def test_the_certificate_is_verified(
    secured, connect, monkeypatch, tmp_path, host, query, variables, expected
):
    files = {"ours": secured.folder / "tls.crt", "another": write_certificate(tmp_path, "another")}
    variables = {name: value.format(**files) for name, value in variables.items()}
    ca = variables.pop("CA", "")
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    found = connect(f"{secured.url().replace('127.0.0.1', host)}?{query.format(**files)}", ca)
    assert found == expected if expected in ("TLS", "plain") else expected in found


def test_with_a_ca_a_server_without_tls_is_refused(postgres, secured, connect):
    assert "does not support SSL" in connect(postgres, str(secured.folder / "tls.crt"))


MISTAKES = {  # name: (URL, the CA, the error)
    "no scheme": ("me:hush@localhost/x", "", "no URL of a database"),
    "a misspelt scheme": ("postgress://me:hush@localhost/x", "", "no URL of a database"),
    "a slash in the password": ("postgres://me:hush/hush@localhost/x", "", "percent-encoded"),
    "a CA that may go unused": (
        "postgres://me:hush@localhost/x?sslmode=prefer",
        __file__,
        "leave sslmode out",
    ),
    "no such CA": ("postgres://me:hush@localhost/x", "nowhere.crt", "GATEHOUSE_DATABASE_CA: nowhere.crt"),
}


@pytest.mark.parametrize("url, ca, expected", MISTAKES.values(), ids=list(MISTAKES))
def test_mistakes(url, ca, expected):
    with pytest.raises(PolicyError, match=expected) as caught:
        database_settings(url, ca)
    assert "hush" not in str(caught.value)
