"""The policies in a Git folder, apart from everything else that lives there."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from admission.base.errors import Invalid, PolicyError
from admission.base.wording import count
from admission.documents.document import Document
from admission.documents.folders import find_files, read_path
from admission.releases.apiserver_configs.converting import convert, is_upstream_config
from admission.releases.apiserver_configs.files import storable_chain
from admission.releases.document_kinds import is_policy


@dataclass
class Gathered:
    documents: list[Document] = field(default_factory=list)
    errors: list[PolicyError] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    skipped: str = ""
    """What was passed over, in words."""

    def add(self, document: Document) -> None:
        try:
            self.documents.append(storable_chain(document) if document.kind == "Chain" else document)
        except Invalid as invalid:
            self.errors += invalid.errors


def gather_policies(paths: Sequence[Path], *, exclude: Sequence[str] = ()) -> Gathered:
    found = find_files(paths, exclude=exclude)
    gathered = Gathered(warnings=_overlay_warnings(found.overlays))
    templates = {folder / "templates" for folder, marker in found.overlays.items() if marker == "Chart.yaml"}
    upstream: list[Document] = []
    others = unrendered = 0
    for path in found.files:
        contents = read_path(path)
        in_chart = not templates.isdisjoint(path.parents)
        if in_chart and (contents.errors or any("{{" in document.origin for document in contents.documents)):
            unrendered += 1
            continue
        gathered.errors += contents.errors
        others += contents.others
        for document in contents.documents:
            if is_upstream_config(document):
                upstream.append(document)
            elif is_policy(document):
                gathered.add(document)
            else:
                others += 1
    converted = convert(upstream)
    gathered.documents += converted.chains
    gathered.errors += converted.errors
    gathered.warnings += converted.warnings
    skipped = (
        (others, "document that is no policy", "documents that are no policy"),
        (unrendered, "chart template", ""),
        (found.hidden, "hidden folder or file", "hidden folders and files"),
        (found.excluded, "excluded path", ""),
    )
    gathered.skipped = ", ".join(count(*row) for row in skipped if row[0])
    return gathered


def _overlay_warnings(overlays: dict[Path, str]) -> list[str]:
    """One for each tool, however many folders use it."""
    charts = sorted(folder for folder, marker in overlays.items() if marker == "Chart.yaml")
    tools = (
        (sorted(overlays.keys() - set(charts)), "a kustomization, whose overlays", "kubectl kustomize"),
        (charts, "a Helm chart, whose templates, values and overlays", "helm template"),
    )
    return [
        f"{folders[0]}{f' (and {len(folders) - 1} more)' if folders[1:] else ''} holds {what} are not "
        f"applied; to import the rendered output: {tool} {shlex.quote(str(folders[0]))} | gatehouse import -"
        for folders, what, tool in tools
        if folders
    ]
