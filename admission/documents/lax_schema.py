"""Typed views of files that people wrote for Go programs, which forgive more than a CRD does."""

from typing import Annotated, Any, TypeVar

from pydantic import BeforeValidator, Field, model_validator

from admission.base.errors import Invalid
from admission.documents.document import Document
from admission.documents.schema import Spec, parse
from admission.values import Json, JsonObject


def _as_text(value: Json) -> Json:
    return str(value).lower() if type(value) in (bool, int, float) else value


Text = Annotated[str, BeforeValidator(_as_text)]
"""Kyverno reads an unquoted number or boolean as text wherever it wants text."""


class LaxSpec(Spec):
    @model_validator(mode="before")
    @classmethod
    def _any_case(cls, data: Any) -> Any:
        """Go matches field names in any case, and published tests rely on it."""
        if type(data) is not dict:
            return data
        names = {field.alias.lower(): field.alias for field in cls.model_fields.values() if field.alias}
        return {names.get(key.lower(), key): value for key, value in data.items()}


class LaxFile(LaxSpec):
    api_version: str = ""
    kind: str = ""
    metadata: JsonObject = Field(default_factory=dict)


File = TypeVar("File", bound=LaxFile)


def parse_file(model: type[File], document: Document) -> File:
    """Raises Invalid, with each mistake at its file and line."""
    try:
        return parse(model, document.body)
    except Invalid as invalid:
        raise Invalid(map(document.locate, invalid.errors)) from None
