"""One document, with enough of its origin to name the file and line of a mistake."""

from dataclasses import dataclass

from admission.base.errors import PolicyError
from admission.documents.comments import with_comments
from admission.documents.lines import line_of
from admission.documents.yaml import dump_value
from admission.values import JsonObject, Path, dig


@dataclass(frozen=True, slots=True)
class Document:
    """`body` was read from `origin`, which starts at `first_line` of `source`, at the path `within`.

    A document that came from storage has only a body.
    """

    body: JsonObject
    source: str = ""
    origin: str = ""
    first_line: int = 1
    within: Path = ()
    warnings: tuple[PolicyError, ...] = ()
    edited: bool = False
    """Whether the body has been changed since, so that the origin serves only for lines and comments."""

    @property
    def api_version(self) -> str:
        return self._text("apiVersion")

    @property
    def group(self) -> str:
        return self.api_version.rpartition("/")[0]

    @property
    def version(self) -> str:
        return self.api_version.rpartition("/")[2]

    @property
    def kind(self) -> str:
        return self._text("kind")

    @property
    def name(self) -> str:
        return self._text("metadata", "name")

    @property
    def namespace(self) -> str:
        return self._text("metadata", "namespace")

    @property
    def text(self) -> str:
        """The author's own YAML, comments included, where there is one."""
        if not self.origin or self.within:
            return dump_value(self.body)
        if self.edited or self.origin.lstrip().startswith(("{", "---")):
            return with_comments(self.body, self.origin)
        return self.origin

    def line(self, path: Path = ()) -> int:
        """The line of a field in the source, or 0 for a document with no text."""
        return self.first_line - 1 + line_of(self.origin, (*self.within, *path)) if self.origin else 0

    def place(self, path: Path = ()) -> str:
        return format_place(self.source, self.line(path))

    def locate(self, error: PolicyError) -> PolicyError:
        """The error, with this document's file, line and name as its place."""
        line = self.line(error.path)
        title = f"{self.kind} {self.name!r}" if self.kind and self.name else self.kind
        return error.at(", ".join(filter(None, (format_place(self.source, line), title))), line)

    def _text(self, *keys: str) -> str:
        value = dig(self.body, *keys)
        return value if type(value) is str else ""


def format_place(source: str, line: int) -> str:
    if not line:
        return source
    return f"{source}:{line}" if source else f"line {line}"
