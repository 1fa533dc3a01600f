"""Gives a new Pod its service account, that account's pull secrets and a token, and limits its Secrets.

- A Pod that names no account gets `default`. The account must exist.
- Containers and init containers get a token mount, unless `automountServiceAccountToken` is false on the Pod
  or, where the Pod is silent, on the account.
- Under `limitSecretReferences`, or the account's annotation `kubernetes.io/enforce-mountable-secrets:
  "true"`, the Pod and its later ephemeral containers may use only the Secrets that the account lists.
- A mirror pod is not changed, and may use no account, Secret or token.

Differences from upstream:

- `limitSecretReferences` is OpenShift's setting.
- The limit also covers Secrets in projected volumes and those of volume drivers.
- An ephemeral container is refused with 403, not 500.
- It waits for a missing `default` account, up to 1.35 s, only in a namespace less than a minute old.
"""

import time
from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta

from pydantic import Field

from admission.cluster.door import Door
from admission.cluster.queries import NAMESPACES, Get, Read
from admission.documents.schema import Spec
from admission.kube.read_paths import in_objects
from admission.kube.review import Review
from admission.plugin import Changed, Plugin, Yielded
from admission.plugins.kit.paths import ACCOUNT, MIRROR_MARK, REFERENCES, in_declared_containers, writing
from admission.plugins.kit.pods import EPHEMERAL_CONTAINERS, NEW_PODS, declared_containers, is_mirror, maps_at
from admission.plugins.kit.references import account_of, mounted_secrets, projections, pull_secrets
from admission.rule import Violation
from admission.values import Json, JsonObject, Path, dig, dig_list, dig_map, format_path, with_value

ENFORCE = "kubernetes.io/enforce-mountable-secrets"
MOUNT_PATH = "/var/run/secrets/kubernetes.io/serviceaccount"

_TRIES, _PAUSE_SECONDS = 10, 0.15
_NEW_NAMESPACE = timedelta(minutes=1)
_VOLUME_PREFIX = "kube-api-access-"
_SUFFIX_LETTERS = "bcdfghjklmnpqrstvwxz2456789"
_TRUE = ("1", "t", "T", "true", "True", "TRUE")
_NAMESPACE_FILE = {"path": "namespace", "fieldRef": {"apiVersion": "v1", "fieldPath": "metadata.namespace"}}
_PROJECTION = {
    "defaultMode": 0o644,
    "sources": [
        {"serviceAccountToken": {"expirationSeconds": 3607, "path": "token"}},
        {"configMap": {"name": "kube-root-ca.crt", "items": [{"key": "ca.crt", "path": "ca.crt"}]}},
        {"downwardAPI": {"items": [_NAMESPACE_FILE]}},
    ],
}


class Config(Spec):
    limit_secret_references: bool = Field(
        False, description="Limit every Pod to its account's Secrets, whatever the account's annotation says."
    )


def attach_account(review: Review, config: Config, door: Door) -> Iterator[Yielded]:
    pod = review.subject
    if review.operation != "CREATE" or is_mirror(pod):
        return
    name, account = _account(review, door)
    if account is None:
        yield _missing(name, review)
        return
    spec = dig_map(pod, "spec") | {"serviceAccountName": name, "serviceAccount": name}
    if not spec.get("imagePullSecrets") and account.get("imagePullSecrets"):
        spec["imagePullSecrets"] = account["imagePullSecrets"]
    wishes = (owner.get("automountServiceAccountToken") for owner in (spec, account))
    pod = pod | {"spec": spec}
    yield Changed(_with_token(pod, door) if next((w for w in wishes if w is not None), True) else pod)


def check(review: Review, config: Config, door: Door) -> Iterator[Violation]:
    pod = review.subject
    if is_mirror(pod) and review.operation == "CREATE":
        yield from _check_mirror(pod)
        return
    name, account = _account(review, door)
    if account is None:
        yield _missing(name, review)
    elif config.limit_secret_references or dig(account, "metadata", "annotations", ENFORCE) in _TRUE:
        if review.operation == "CREATE":
            yield from _unlisted(mounted_secrets(pod), account, "secrets")
            yield from _unlisted(pull_secrets(pod), account, "imagePullSecrets")
        else:
            ephemeral = {"spec": {"ephemeralContainers": dig_list(pod, "spec", "ephemeralContainers")}}
            yield from _unlisted(mounted_secrets(ephemeral), account, "secrets")


def _account(review: Review, door: Door) -> tuple[str, JsonObject | None]:
    name = account_of(review.subject) or "default"
    query = Get("v1", "serviceaccounts", review.namespace, name)
    if door.ask(query) is None and name == "default" and door.enforcing and _is_new(review.namespace, door):
        # A controller makes this account a moment after the namespace.
        for _ in range(_TRIES - 1):
            time.sleep(min(_PAUSE_SECONDS, door.deadline.remaining()))
            del door.facts.answers[query]
            if door.ask(query) is not None:
                break
    return name, door.ask(query)


def _is_new(namespace: str, door: Door) -> bool:
    made = dig(door.ask(Get("v1", "namespaces", "", namespace)), "metadata", "creationTimestamp")
    return bool(made) and door.now() - datetime.fromisoformat(made) < _NEW_NAMESPACE


def _missing(name: str, review: Review) -> Violation:
    cause = f"the namespace {review.namespace!r} has no service account {name!r}"
    return Violation(cause, "spec.serviceAccountName", "create it first")


def _with_token(pod: JsonObject, door: Door) -> JsonObject:
    lacking = [
        (path, container)
        for path, container in declared_containers(pod)
        if all(mount.get("mountPath") != MOUNT_PATH for _, mount in maps_at(container, "volumeMounts"))
    ]
    if not lacking:
        return pod
    volumes = dig_list(pod, "spec", "volumes")
    names = (str(dig(volume, "name")) for volume in volumes)
    name = next((name for name in names if name.startswith(_VOLUME_PREFIX)), None)
    if name is None:
        suffix = "".join(_SUFFIX_LETTERS[byte % len(_SUFFIX_LETTERS)] for byte in door.random(5))
        name = _VOLUME_PREFIX + suffix
        pod = with_value(pod, ("spec", "volumes"), [*volumes, {"name": name, "projected": _PROJECTION}])
    mount = {"name": name, "readOnly": True, "mountPath": MOUNT_PATH}
    for path, container in lacking:
        pod = with_value(pod, (*path, "volumeMounts"), [*dig_list(container, "volumeMounts"), mount])
    return pod


def _check_mirror(pod: JsonObject) -> Iterator[Violation]:
    if account_of(pod):
        yield Violation("a mirror pod may not have a service account", "spec.serviceAccountName", "remove it")
    for path, _ in (*mounted_secrets(pod), *pull_secrets(pod)):
        yield Violation("a mirror pod may not use a Secret", format_path(path), "remove it")
    for path, source in projections(pod):
        if source.get("serviceAccountToken") is not None:
            yield Violation("a mirror pod may not have a token", format_path(path), "remove it")


def _unlisted(used: Iterable[tuple[Path, Json]], account: JsonObject, field: str) -> Iterator[Violation]:
    listed = {reference.get("name") for _, reference in maps_at(account, field)}
    owner = dig(account, "metadata", "name")
    for path, name in used:
        if name not in listed:
            cause = f"the service account {owner!r} does not list the Secret {name!r}"
            yield Violation(cause, format_path(path), f"add it to the account's {field}")


_SET = ACCOUNT | in_objects("spec.imagePullSecrets", "spec.volumes") | in_declared_containers("volumeMounts")
_PATHS = ACCOUNT | MIRROR_MARK | REFERENCES | in_objects("spec.automountServiceAccountToken") | writing(_SET)

PLUGIN = Plugin(
    name="ServiceAccount",
    summary="Gives Pods their service account and token, and limits their Secrets.",
    config=Config,
    targets=lambda _: [NEW_PODS, EPHEMERAL_CONTAINERS],
    paths=lambda _: _PATHS,
    reads=lambda _: [Read("v1", "serviceaccounts", cached=True), NAMESPACES],
    mutate=attach_account,
    reinvoke=True,
    validate=check,
)
