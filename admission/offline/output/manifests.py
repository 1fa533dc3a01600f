"""Mutated and generated manifests, saved to a file or a folder."""

import re
from pathlib import Path

from admission.offline.output.findings import Checked
from admission.offline.output.text import yaml_document
from admission.values import JsonObject, dig

_UNFIT_FOR_A_FILE = re.compile(r"[^\w.-]", re.ASCII)


class ManifestFiles:
    """A path that ends in .yaml or .yml is one file. Any other is a folder, with a file for each name.

    Nothing is written until `save`, because the path may lie in a folder that is still being read.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        self._one_file = path.suffix in (".yaml", ".yml")
        self._files: dict[Path, list[str]] = {}

    def add(self, checked: Checked) -> None:
        if mutated := checked.mutated:
            self._add(checked.name, "mutated", mutated)
        for how, obj in checked.side_effects:
            self._add(str(dig(obj, "metadata", "name")), how, obj)

    def _add(self, name: str, how: str, manifest: JsonObject) -> None:
        name = _UNFIT_FOR_A_FILE.sub("_", name)[:200] or "resource"
        file = self._path if self._one_file else self._path / f"{name}-{how}.yaml"
        self._files.setdefault(file, []).append(yaml_document(manifest))

    def save(self) -> None:
        """Raises OSError."""
        for file, documents in (self._files or ({self._path: []} if self._one_file else {})).items():
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text("".join(documents), encoding="utf-8")
