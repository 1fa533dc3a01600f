"""The kubeconfig that a webhook plugin's config names. Only a local import comes here."""

import base64
from pathlib import Path

from admission.base.errors import PolicyError
from admission.documents.folders import read_path
from admission.values import Json, JsonObject, dig, dig_list, dig_map, without
from admission.values import Path as FieldPath

FIELD = "kubeConfigFile"

_NEVER = ("exec", "auth-provider", "tokenFile")
_NOT_KEPT = ("insecure-skip-tls-verify", "proxy-url", "tls-server-name")
_CERTIFICATE = ("client-key", "client-key-data", "client-certificate", "client-certificate-data")


def read_hook_files(config: JsonObject, folder: Path) -> JsonObject:
    """An admission webhook's kubeconfig holds only credentials, so nothing of it is kept."""
    # OpenShift's installer writes /dev/null for "no credentials".
    if config.get(FIELD) not in (None, "", "/dev/null"):
        file = _Kubeconfig(folder, config[FIELD], (FIELD,))
        for name in file.entries("user"):
            field = f'credentials: {{"{name}": NAMESPACE/NAME}}'
            file.check_user(name, field, replaced=name in dig_map(config, "credentials"))
    return without(config, FIELD)


def read_backend_files(config: JsonObject, folder: Path) -> JsonObject:
    """The config with the URL and the CA of the kubeconfig's current context."""
    policy = dig_map(config, "imagePolicy")
    if not policy.get(FIELD):
        return config
    file = _Kubeconfig(folder, policy[FIELD], ("imagePolicy", FIELD))
    file.check_user(file.current("user"), "secret: NAMESPACE/NAME", replaced="secret" in policy)
    return config | {"imagePolicy": file.server() | without(policy, FIELD)}


class _Kubeconfig:
    def __init__(self, folder: Path, name: Json, field: FieldPath) -> None:
        self._path, self._field = folder / str(name), field
        if not self._path.is_file():
            raise self._mistake("there is no such file", "copy it beside this file, and give that path")
        contents = read_path(self._path)
        # The parser's own message could quote a token.
        if contents.errors or len(contents.documents) != 1:
            raise self._mistake("it is not one map in YAML or JSON", "give a kubeconfig")
        self._body = contents.documents[0].body

    def entries(self, kind: str) -> dict[str, JsonObject]:
        return {str(dig(one, "name")): dig_map(one, kind) for one in dig_list(self._body, f"{kind}s")}

    def current(self, kind: str) -> str:
        """The name of the current context's cluster or user or, with no context, of the only one."""
        names = list(self.entries(kind))
        if context := self.entries("context").get(str(self._body.get("current-context"))):
            return str(context.get(kind))
        if len(names) > 1:
            raise self._mistake(f"it has several {kind}s and no current context", "set current-context")
        return names[0] if names else ""

    def server(self) -> JsonObject:
        cluster = self.entries("cluster").get(self.current("cluster"), {})
        if not cluster.get("server"):
            raise self._mistake("it names no server", "give its cluster the backend's URL")
        if option := next(filter(cluster.get, _NOT_KEPT), None):
            raise self._mistake(f"{option} is not supported", "remove it, and give the backend's CA")
        bundle = cluster.get("certificate-authority-data")
        if not bundle and (name := cluster.get("certificate-authority")):
            try:
                bundle = base64.b64encode((self._path.parent / str(name)).read_bytes()).decode()
            except OSError as error:
                cause = f"the CA file {name} cannot be read: {error.strerror}"
                raise self._mistake(cause, "copy it beside the kubeconfig, and give that path") from None
        return {"url": cluster["server"]} | ({"caBundle": bundle} if bundle else {})

    def check_user(self, name: str, field: str, *, replaced: bool) -> None:
        user = self.entries("user").get(name, {})
        if way := next(filter(user.get, _NEVER), None):
            cause = f"the user {name!r} has {way}, and a step may run no command and read no file"
            raise self._mistake(cause, "remove it, and put a token or a client certificate in a Secret")
        if replaced:
            return
        if any(map(user.get, _CERTIFICATE)):
            what, command = "a private key", "tls NAME --cert=CERTIFICATE --key=KEY"
        elif user.get("token"):
            what, command = "a token", "generic NAME --from-file=token=FILE"
        elif user.get("password"):
            what, command = (
                "a password",
                "generic NAME --from-literal=username=USER --from-file=password=FILE",
            )
        else:
            return
        raise self._mistake(
            f"the user {name!r} has {what}, which is never stored",
            f"run `kubectl -n NAMESPACE create secret {command}`, add `{field}` beside {FIELD}, "
            "and start Gatehouse with --allow-secret NAMESPACE/NAME",
        )

    def _mistake(self, cause: str, fix: str) -> PolicyError:
        return PolicyError(f"{self._path}: {cause}", fix=fix, path=self._field)
