"""The way of `import`, `export` and `replay` to a portal elsewhere. Files are read here, and sent as text."""

import functools
import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
import orjson
from click.core import ParameterSource

from admission.base.errors import Invalid, PolicyError
from admission.documents.document import Document
from admission.values import JsonObject
from portal.flags.decorators import FILE, Command
from portal.flags.errors import BadInput
from portal.flags.server import checked_token, portal_url

if TYPE_CHECKING:
    import httpx

CONNECT_SECONDS = 10
REPLY_SECONDS = 300

_VARIABLES = ("GATEHOUSE_TOKEN", "GATEHOUSE_SERVER_CA", "GATEHOUSE_SERVER")
_LOCAL_FLAGS = (
    *("data_dir", "kubeconfig", "in_cluster", "allow_host", "allow_secret"),
    *("trust_root", "registry_ca", "registry_config"),
)


@dataclass(frozen=True)
class Remote:
    url: str
    token: str = field(repr=False)
    authorities: Path | None = None

    def json(self, method: str, route: str, body: JsonObject | None = None) -> JsonObject:
        found: JsonObject = orjson.loads(self.call(method, route, "application/json", body))
        return found

    def call(self, method: str, route: str, expect: str, body: JsonObject | None = None) -> bytes:
        """Raises Invalid with the portal's own errors. No redirect is followed: it would get the token."""
        import httpx

        content = None if body is None else orjson.dumps(body)
        try:
            reply = self._client.request(method, f"{self.url}/api/v1/{route}", content=content)
        except (httpx.ConnectError, httpx.ConnectTimeout, httpx.InvalidURL) as error:
            fix = "; give its CA with --server-ca" if "CERTIFICATE_VERIFY_FAILED" in str(error) else ""
            raise BadInput(f"{self.url} cannot be reached: {error}{fix}") from None
        except httpx.HTTPError as error:
            raise BadInput(f"{self.url} gave no reply, and may have done it all the same: {error}") from None
        if reply.is_success and reply.headers.get("Content-Type", "").startswith(expect):
            return reply.content
        raise self._refusal(reply)

    @functools.cached_property
    def _client(self) -> "httpx.Client":
        import ssl

        import httpx

        try:
            context = ssl.create_default_context(cafile=self.authorities)
        except ssl.SSLError:
            raise BadInput(f"--server-ca {self.authorities} holds no certificate; give a PEM file") from None
        client = httpx.Client(
            headers={"Authorization": f"Bearer {self.token}", "Content-Type": "application/json"},
            verify=context,
            timeout=httpx.Timeout(REPLY_SECONDS, connect=CONNECT_SECONDS),
            trust_env=self.url.startswith("https:"),  # a proxy would read plain HTTP
        )
        return click.get_current_context().with_resource(client)

    def _refusal(self, reply: "httpx.Response") -> Exception:
        try:
            return Invalid(
                PolicyError(e["cause"], fix=e["fix"], path=tuple(e["path"]), place=e["place"])
                for e in orjson.loads(reply.content)["errors"]
            )
        except (ValueError, KeyError, TypeError):
            fix = (
                "see its log"
                if reply.is_server_error
                else "give the portal's own address, as in its --portal-url"
            )
            return BadInput(
                f"{self.url} answered {reply.status_code}, and not as Gatehouse's API does; {fix}"
            )


def remote_options(function: Command) -> Command:
    """Adds --server and its flags, which arrive as `remote`. That is None for the local store."""

    @click.option("--server", metavar="URL", help="Work on this portal, through its API.")
    @click.option("--token", help="An API token for it. Prefer GATEHOUSE_TOKEN: others can see a flag.")
    @click.option(
        "--server-ca",
        type=FILE,
        help="The CA of its certificate, as PEM, in place of the system's.",
    )
    @functools.wraps(function)
    def wrapper(server: str | None, token: str | None, server_ca: Path | None, **rest: Any) -> Any:
        if server is None:
            # With its URL missing, a pipeline must not publish into a local folder and call that done.
            _refuse_flags(("token", "server_ca"), "needs --server")
            _refuse_variables()
            return function(remote=None, **rest)
        _refuse_flags(_LOCAL_FLAGS, "does not go with --server, which has its own data and cluster")
        return function(
            remote=Remote(portal_url(server), checked_token(token, "under API tokens"), server_ca), **rest
        )

    return wrapper


def as_files(documents: Iterable[Document]) -> list[JsonObject]:
    """The texts that they were read from, so that the portal keeps comments and names lines."""
    files = []
    for (name, line, text), group in groupby(documents, lambda d: (d.source, d.first_line, d.origin)):
        # A file's name need not be UTF-8.
        file: JsonObject = {"name": click.format_filename(name), "line": line, "text": text}
        same_text = list(group)
        if not text or any(document.edited for document in same_text):
            file["documents"] = [document.body for document in same_text]
        files.append(file)
    return files


def _refuse_flags(names: Iterable[str], why: str) -> None:
    for name in names:
        if click.get_current_context().get_parameter_source(name) is ParameterSource.COMMANDLINE:
            raise BadInput(f"--{name.replace('_', '-')} {why}")


def _refuse_variables() -> None:
    """Empty ones too: that is how CI passes a secret that it lacks."""
    if found := [name for name in _VARIABLES if name in os.environ]:
        raise BadInput(
            f"{found[0]} is set, but no server is named; give the portal's URL in GATEHOUSE_SERVER, "
            f"or unset {' and '.join(found)} to work on local data"
        )
