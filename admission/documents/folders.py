"""Find the files of documents under the paths that a user names, and read one."""

import io
import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path

from admission.base.errors import Invalid, PolicyError
from admission.base.limits import MAX_FILE_BYTES
from admission.documents.document import Document
from admission.documents.reader import Contents, read_bytes, read_stream

STANDARD_INPUT = "-"
_SUFFIXES = (".yaml", ".yml", ".json")
_OVERLAY_FILES = ("kustomization.yaml", "kustomization.yml", "Kustomization", "Chart.yaml")


@dataclass(slots=True)
class Found:
    files: list[Path] = field(default_factory=list)
    hidden: int = 0
    """Hidden folders and files that were skipped."""
    excluded: int = 0
    overlays: dict[Path, str] = field(default_factory=dict)
    """Folders whose files are not what gets deployed, each with its marker, such as `Chart.yaml`."""


def find_files(paths: Iterable[str | Path], *, exclude: Sequence[str] = (), hidden: bool = False) -> Found:
    """Each real file once. What is missing or cannot be listed is kept, so that reading it reports why."""
    search = _Search(exclude, hidden)
    for path in map(Path, paths):
        if str(path) != STANDARD_INPUT and path.is_dir():
            search.walk(path)
        else:
            search.take(path)
    search.found.files.sort()
    return search.found


def read_path(path: str | Path) -> Contents:
    """The documents of a file, or of standard input for `-`."""
    if str(path) == STANDARD_INPUT:
        return read_bytes(sys.stdin.buffer.read(MAX_FILE_BYTES + 1), "<stdin>")
    try:
        with Path(path).open("rb") as file:
            raw = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        return _unreadable(path, error)
    return read_bytes(raw, str(path))


def read_documents(paths: Iterable[Path]) -> list[Document]:
    """Raises Invalid with every mistake."""
    contents = [read_path(file) for path in dict.fromkeys(paths) for file in find_files([path]).files]
    if errors := [error for one in contents for error in one.errors]:
        raise Invalid(errors)
    return [document for one in contents for document in one.documents]


def read_only_document(path: Path | None) -> Document | None:
    """None with no file, or an empty one."""
    documents = read_documents([path] if path else [])
    if len(documents) > 1:
        raise documents[1].locate(PolicyError("the file holds a second document", fix="merge the two"))
    return documents[0] if documents else None


def stream_path(path: Path) -> Iterator[Contents]:
    """As `read_path`, in pieces, for input of any length."""
    if str(path) == STANDARD_INPUT:
        yield from read_stream(io.BufferedReader(sys.stdin.buffer), "<stdin>")  # type: ignore[arg-type]
        return
    try:
        with path.open("rb") as file:
            yield from read_stream(file, str(path))
    except OSError as error:
        yield _unreadable(path, error)


def _unreadable(path: str | Path, error: OSError) -> Contents:
    return Contents(errors=[PolicyError(f"cannot be read: {error.strerror}", place=str(path))])


class _Search:
    def __init__(self, exclude: Sequence[str], hidden: bool) -> None:
        self.found = Found()
        self._exclude = exclude
        self._hidden = hidden
        self._seen: set[str] = set()

    def take(self, path: Path) -> None:
        if self._is_new(path):
            self.found.files.append(path)

    def walk(self, root: Path) -> None:
        # Links wait until the rest is done, so that a file is known by its own name where it has one.
        pending, links = [root], list[Path]()
        while pending or links:
            path = (pending or links).pop()
            if not path.is_dir():
                self.take(path)
            elif self._is_new(path):
                for entry in self._entries(path, root):
                    (links if entry.is_symlink() else pending).append(Path(entry.path))

    def _entries(self, folder: Path, root: Path) -> list[os.DirEntry[str]]:
        try:
            entries = sorted(os.scandir(folder), key=lambda entry: entry.name, reverse=True)
        except OSError:
            self.found.files.append(folder)
            return []
        kept = []
        for entry in entries:
            if entry.name in _OVERLAY_FILES:
                self.found.overlays[folder] = entry.name
            is_folder = Path(entry).is_dir()
            if not is_folder and not entry.name.lower().endswith(_SUFFIXES):
                continue
            if entry.name.startswith(".") and not self._hidden:
                self.found.hidden += 1
            elif any(_excludes(glob, Path(entry.path), root, is_folder) for glob in self._exclude):
                self.found.excluded += 1
            else:
                kept.append(entry)
        return kept

    def _is_new(self, path: Path) -> bool:
        real = os.path.realpath(path)
        is_new = real not in self._seen
        self._seen.add(real)
        return is_new


def _excludes(glob: str, path: Path, root: Path, is_folder: bool) -> bool:
    if glob.endswith("/") and not is_folder:
        return False
    glob = glob.rstrip("/").removeprefix("./")
    relative = "/" + path.relative_to(root).as_posix()
    if glob.startswith("/"):
        return fnmatchcase(relative, glob) or fnmatchcase(path.as_posix(), glob)
    tail = "*/" + glob.removeprefix("**/")
    if "/" not in glob:
        return fnmatchcase(path.name, glob)
    # A shell completes the path from the working folder, and a .gitignore is written from the root.
    return fnmatchcase(relative, tail) or fnmatchcase(path.as_posix(), glob)
