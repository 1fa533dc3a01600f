"""The resources that `apply` checks, one at a time, with a mistake in place of each that cannot be read."""

import difflib
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from admission.base.errors import PolicyError
from admission.documents.document import Document
from admission.documents.folders import find_files, stream_path
from admission.engine.release import Release
from admission.kube import kinds
from admission.releases.families import FAMILIES
from admission.values import dig

if TYPE_CHECKING:
    from admission.cluster.api import Api

_KIND = re.compile(r"[A-Za-z][-A-Za-z0-9]*")
_TOOL_GROUPS = ("kustomize.config.k8s.io", *(group for family in FAMILIES for group in family.test_groups))


def resources_in(paths: Sequence[Path], exclude: Sequence[str] = ()) -> Iterator[Document | PolicyError]:
    """A folder may hold other YAML, such as a chart's values. A file named outright holds only resources."""
    named = set(paths)
    for path in find_files(paths, exclude=exclude).files:
        for contents in stream_path(path):
            yield from contents.errors
            if contents.others and path in named:
                source = "<stdin>" if str(path) == "-" else str(path)
                yield PolicyError("a document is a list or plain text", fix="give manifests", place=source)
            for document in contents.documents:
                if document.group not in _TOOL_GROUPS and (path in named or _resembles_one(document)):
                    yield mistake_in(document) or document


def cluster_resources(
    api: "Api", release: Release, namespace: str, names: Sequence[str]
) -> Iterator[Document | PolicyError]:
    """What the release could match, or those of it with these names. Raises LookupFailed."""
    from admission.releases.existing_objects import existing_objects, targets_of

    unseen = set(names)
    for batch in existing_objects(api, targets_of(release, background_only=False), namespace=namespace):
        if batch.error:
            yield PolicyError(f"cannot be listed: {batch.error}", place=batch.resource.resource)
        for document in map(Document, batch.objects):
            if not names or document.name in names:
                unseen.discard(document.name)
                yield document
    for name in sorted(unseen):
        yield PolicyError(
            f"no object that the policies cover is named {name!r}", fix="for a file, leave out --cluster"
        )


def mistake_in(resource: Document) -> PolicyError | None:
    """What keeps the apiserver from making a request of a manifest."""
    for field, value in (("apiVersion", resource.api_version), ("kind", resource.kind)):
        if not value:
            cause = f"the field {field!r} is {'not text' if resource.body.get(field) else 'missing'}"
            return resource.locate(PolicyError(cause, fix="every manifest has an apiVersion and a kind"))
    if fix := _respelling(resource.group, resource.kind):
        return resource.locate(PolicyError(f"{resource.kind!r} is not a kind", fix=fix, path=("kind",)))
    if not isinstance(resource.body.get("metadata"), dict | None):
        return resource.locate(
            PolicyError("this is not a map", fix="check its indentation", path=("metadata",))
        )
    for field in ("name", "namespace"):
        if not isinstance(dig(resource.body, "metadata", field), str | None):
            return resource.locate(
                PolicyError("this is not text", fix="put it in quotes", path=("metadata", field))
            )
    return None


@lru_cache(maxsize=1024)
def _respelling(group: str, kind: str) -> str:
    """The fix for a mistyped kind, which no rule would match, so that it would seem to pass."""
    if kinds.by_kind(group, kind):
        return ""
    known = {entry.kind for entry in kinds.BUILT_IN if entry.group == group}
    # A longer name, such as a subresource's or a newer Kubernetes' kind, is no slip of the finger.
    alike = {name.lower(): name for name in known if abs(len(name) - len(kind)) <= 1}
    if near := difflib.get_close_matches(kind.lower(), alike, n=1, cutoff=0.85):
        return f"did you mean {alike[near[0]]!r}?"
    return "" if _KIND.fullmatch(kind) else "use only ASCII letters and digits"


def _resembles_one(document: Document) -> bool:
    return len({"apiVersion", "kind", "metadata"} & document.body.keys()) > 1
