"""The files that a config names. Only commands that run on the user's own machine come here."""

from dataclasses import replace
from pathlib import Path

from admission.base.errors import Invalid, PolicyError
from admission.documents.document import Document
from admission.documents.folders import read_path
from admission.releases.installed_plugins import catalogue
from admission.values import Json, dig_list, with_value
from admission.values import Path as FieldPath


class Files:
    def __init__(self) -> None:
        self.used: set[Path] = set()

    def named(self, document: Document, name: str, field: FieldPath) -> Document:
        """The one document of the file that this field names. Raises Invalid."""
        path = _folder(document) / name
        if not path.is_file():
            fix = "copy it beside this file, and give that path"
            raise mistake(document, f"there is no file {str(path)!r}", fix, field)
        contents = read_path(path)
        if contents.errors:
            raise Invalid(contents.errors)
        if len(contents.documents) != 1 or contents.others:
            raise mistake(document, f"{path} does not hold exactly one map", "keep one config in it", field)
        self.used.add(path.resolve())
        return contents.documents[0]


def mistake(document: Document, cause: str, fix: str, field: FieldPath) -> Invalid:
    return Invalid([document.locate(PolicyError(cause, fix=fix, path=field))])


def part(document: Document, body: Json, *field: str | int) -> Document:
    """The map at this field, as a document that still knows its lines."""
    return replace(document, body=body, within=(*document.within, *field))


def storable_config(plugin: str, config: Document) -> Document:
    """The config with what its files hold in place of their names, for no stored config may name one."""
    found = catalogue().get(plugin)
    if found is None or found.read_files is None:
        return config
    try:
        return replace(config, body=found.read_files(config.body, _folder(config)))
    except PolicyError as error:
        raise Invalid([config.locate(error)]) from None


def storable_chain(chain: Document) -> Document:
    body = chain.body
    for index, step in enumerate(dig_list(body, "spec", "steps")):
        match step:
            case {"plugin": str(plugin), "config": dict(config)}:
                field = ("spec", "steps", index, "config")
                body = with_value(body, field, storable_config(plugin, part(chain, config, *field)).body)
    return chain if body == chain.body else replace(chain, body=body, edited=True)


def _folder(document: Document) -> Path:
    return Path(document.source).parent
