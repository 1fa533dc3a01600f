"""Read the files that describe a request's surroundings."""

from collections.abc import Iterable
from pathlib import Path

from admission.documents.document import Document
from admission.documents.folders import read_documents
from admission.documents.lax_schema import parse_file
from admission.offline.context import Setting
from admission.offline.formats import Context, UserInfo, Values
from admission.values import JsonObject


def load_setting(
    values: Document | None,
    user: Document | None,
    cluster_files: Iterable[Path],
    overrides: JsonObject | None = None,
) -> Setting:
    """`cluster_files` hold manifests, or Kyverno's Context and ClusterResource wrappers around them."""
    objects: list[JsonObject] = []
    images: list[JsonObject] = []
    for document in read_documents(cluster_files):
        if document.group not in ("cli.kyverno.io", "") or (document.api_version == "v1"):
            objects.append(document.body)
            continue
        spec = parse_file(Context, document).spec
        definitions = read_documents(Path(document.source).parent / name for name in spec.crds)
        objects += (*spec.resources, *(one.body for one in definitions))
        images += spec.images
    return Setting(
        parse_file(Values, values) if values else Values(),
        parse_file(UserInfo, user) if user else UserInfo(),
        objects,
        images,
        overrides or {},
    )
