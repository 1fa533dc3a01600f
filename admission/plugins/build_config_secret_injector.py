"""Gives a new BuildConfig the source Secret that is annotated for its Git URL, unless it names one.

Each annotation of a Secret whose key starts with `build.openshift.io/source-secret-match-uri-` is a pattern
`SCHEME://HOST/PATH`. The longest pattern that matches wins, and a malformed one is passed over.

| Part | May be |
|---|---|
| Scheme | `git`, `http`, `https`, `ssh`, or `*` for those four |
| Host | `*`, a host with its port, or `*.example.com`, which covers `example.com` too |
| Path | Any path. `*` in it is any text, slashes included |

`kubernetes.io/ssh-auth` Secrets count only for `ssh://` URLs, and `kubernetes.io/basic-auth` ones only for
the others. A URL such as `git@host:repo` matches nothing.

Differences from upstream:

- `resources` applies it to any kind with a Git URL and a Secret's name.
- Gatehouse lists the Secrets itself, if the requester may list them, and uses only their names, types and
  annotations. If either may not, or the listing fails, nothing changes and the client is warned.
- Of two patterns of one length, the Secret whose name sorts first wins.
- As in OpenShift 3, it never refuses. OpenShift 4 does if a later mutator takes the Secret out again.
"""

import re
from collections.abc import Iterator
from urllib.parse import unquote

from pydantic import Field

from admission.base.errors import LookupFailed
from admission.base.wildcard import wildcard_match
from admission.cluster.access import ACCESS_REVIEWS, may
from admission.cluster.door import Door
from admission.cluster.queries import ListObjects, Read
from admission.documents.schema import Spec
from admission.kube.read_paths import in_objects, joined
from admission.kube.review import Review
from admission.plugin import Advice, Changed, Plugin, Yielded
from admission.plugins.kit.field_paths import FieldPath
from admission.plugins.kit.openshift import BUILD_GROUP, GroupResource
from admission.plugins.kit.paths import writing
from admission.plugins.kit.pods import CREATE
from admission.targets import Target
from admission.values import JsonObject, dig, dig_map, with_value

PREFIX = "build.openshift.io/source-secret-match-uri-"

_URL = re.compile(
    r"(?P<scheme>git|https?|ssh)://(?:[^/?#]*@)?(?P<host>[^/?#@\\]+)(?P<path>/[^?#]*)(?:[?#].*)?"
)
_PATTERN = re.compile(r"(?P<scheme>\*|git|https?|ssh)://(?P<host>\*|(?:\*\.)?[^@/*]+)(?P<path>/[^?]*)")


class Source(GroupResource):
    url_field: FieldPath = Field(description="Where the Git URL is, such as `spec.url`.")
    secret_field: FieldPath = Field(description="Where the name goes, such as `spec.secretRef.name`.")


class Config(Spec):
    resources: tuple[Source, ...] = Field((), description="Kinds to treat like BuildConfigs.")

    @property
    def sources(self) -> tuple[Source, ...]:
        fields = {"urlField": "spec.source.git.uri", "secretField": "spec.source.sourceSecret.name"}
        return *self.resources, Source(group=BUILD_GROUP, resource="buildconfigs", **fields)


def inject(review: Review, config: Config, door: Door) -> Iterator[Yielded]:
    route = review.route
    source = next(s for s in config.sources if Target(s.group, resource=s.resource).accepts(route))
    path = tuple(source.secret_field.split("."))
    url = _URL.fullmatch(str(dig(review.object, *source.url_field.split("."))))
    if url is None or dig(review.object, *path):
        return
    try:
        if not may(review.user, door, "list", resource="secrets", namespace=review.namespace):
            yield Advice("no source Secret was chosen, since you may not list this namespace's Secrets")
            return
        secrets = door.ask(ListObjects("v1", "secrets", review.namespace))
    except LookupFailed as error:
        yield Advice(f"no source Secret was chosen, since Gatehouse cannot list secrets: {error}")
        return
    found = [
        (-len(text), secret["metadata"]["name"]) for secret in secrets for text in _matching(secret, url)
    ]
    if found:
        yield Changed(with_value(review.object, path, min(found)[1]))


def _matching(secret: JsonObject, url: re.Match[str]) -> Iterator[str]:
    unfit = "kubernetes.io/basic-auth" if url["scheme"] == "ssh" else "kubernetes.io/ssh-auth"
    if secret.get("type") == unfit:
        return
    for key, text in dig_map(secret, "metadata", "annotations").items():
        pattern = _PATTERN.fullmatch(str(text).strip()) if key.startswith(PREFIX) else None
        if (
            pattern
            and pattern["scheme"] in ("*", url["scheme"])
            and _covers(pattern["host"], url["host"])
            and wildcard_match(pattern["path"], unquote(url["path"]))
        ):
            yield pattern[0]


def _covers(pattern: str, host: str) -> bool:
    return f".{host}".endswith(pattern[1:]) if pattern.startswith("*") else host == pattern


PLUGIN = Plugin(
    name="openshift.io/BuildConfigSecretInjector",
    summary="Gives a BuildConfig the Secret that is annotated for its Git URL.",
    config=Config,
    targets=lambda config: [
        Target(group=one.group, resource=one.resource, operations=CREATE) for one in config.sources
    ],
    paths=lambda config: joined(
        in_objects(one.url_field) | writing(in_objects(one.secret_field)) for one in config.sources
    ),
    reads=lambda _: [ACCESS_REVIEWS, Read("v1", "secrets", verb="list")],
    needs_user=True,
    background=False,
    mutate=inject,
)
