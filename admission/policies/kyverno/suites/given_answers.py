"""A test's `apiCallResponses` and `globalContextEntries`, as the replies that policies get."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from urllib.parse import quote

import orjson

from admission.base.errors import Abort, EvaluationError, PolicyError
from admission.cluster.door import Door
from admission.cluster.no_cluster import NoCluster
from admission.documents.document import Document
from admission.documents.folders import read_documents
from admission.policies.kyverno.descriptor import GROUP
from admission.policies.kyverno.site import Site
from admission.policies.kyverno.suites.spec import GivenEntry, SuiteFile
from admission.policies.suites import Replies
from admission.values import Json, JsonObject, dig_list

_KIND = "GlobalContextEntry"


def replies_of(spec: SuiteFile, folder: Path) -> Replies:
    """Raises PolicyError, with a path from the test's root."""
    replies: dict[tuple[str, str], JsonObject] = {}
    for site, key, status, body in _given(spec, folder):
        if key in replies:
            raise site.mistake("this is given twice", "remove one")
        replies[key] = {"status": status, "body": body}
    return replies


def with_entries(policies: Sequence[Document], entries: Iterable[GivenEntry]) -> list[Document]:
    """Each entry becomes a GlobalContextEntry that calls for its data, in place of any of that name."""
    documents = list(policies)
    for entry in entries:
        real = [one for one in documents if (one.kind, one.name) == (_KIND, entry.name)]
        projections = [
            {"name": one.name, "jmesPath": orjson.dumps(one.name).decode()} for one in entry.projections
        ]
        spec = {
            "apiCall": {"urlPath": _address(entry)},
            "projections": projections
            or [each for one in real for each in dig_list(one.body, "spec", "projections")],
        }
        body = {"apiVersion": f"{GROUP}/v2", "kind": _KIND, "metadata": {"name": entry.name}, "spec": spec}
        documents = [*(one for one in documents if one not in real), Document(body)]
    return documents


def _given(spec: SuiteFile, folder: Path) -> Iterator[tuple[Site, tuple[str, str], int, Json]]:
    for index, call in enumerate(spec.api_call_responses):
        site, key = Site(("apiCallResponses", index)), (call.method, call.url or call.url_path)
        yield site, key, call.response.status_code, call.response.body
    for index, entry in enumerate(spec.global_context_entries):
        site = Site(("globalContextEntries", index), names=frozenset())
        yield site, ("GET", _address(entry)), 200, _contents(entry, folder, site)


def _address(entry: GivenEntry) -> str:
    return f"/global-context/{quote(entry.name, safe='')}"


def _contents(entry: GivenEntry, folder: Path, site: Site) -> Json:
    """With projections, it is a map of their results, as in Kyverno's command."""
    root = entry.data
    if root is None:
        files = read_documents(folder / name for name in entry.resource_files or ())
        root = [*(entry.resources or ()), *(one.body for one in files)]

    def search(expression: str, value: Json, *keys: str | int) -> Json:
        try:
            return site.search(expression, *keys).search(value, {}, Door(NoCluster()))
        except (EvaluationError, Abort) as error:
            raise PolicyError(str(error), path=(*site.path, *keys)) from None

    if entry.field_path:
        root = search(entry.field_path, root, "fieldPath")
    projected = {
        one.name: search(one.path, root, "projections", index, "path")
        for index, one in enumerate(entry.projections)
    }
    return projected or root
