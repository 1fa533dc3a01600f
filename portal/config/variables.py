"""How the text of a variable becomes a value. Every section of the settings is read in this way."""

from typing import Annotated, Any, Self

from pydantic import BeforeValidator, ValidationError, model_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from admission.base.errors import PolicyError
from admission.registration.options import words

_TRUE = ("true", "t", "yes", "y", "on", "ok", "1")
_FALSE = ("false", "f", "no", "n", "off", "0", "")


def _boolean(text: str) -> bool:
    if (word := text.strip().lower()) not in (*_TRUE, *_FALSE):
        raise ValueError(f"{text[:80]!r} is neither true nor false")
    return word in _TRUE


Boolean = Annotated[bool, BeforeValidator(_boolean)]
Words = Annotated[tuple[str, ...], BeforeValidator(lambda text: words(text))]
"""With spaces or commas between them."""
SpacedWords = Annotated[tuple[str, ...], BeforeValidator(lambda text: text.split())]


def variable_for(name: str) -> str:
    """Of a field, or of a flag without its dashes."""
    return f"GATEHOUSE_{name.upper().replace('-', '_')}"


class Section(BaseSettings):
    """The field `scan_every` is read from GATEHOUSE_SCAN_EVERY. An empty variable counts as not set."""

    model_config = SettingsConfigDict(
        alias_generator=variable_for,
        case_sensitive=True,
        defer_build=True,  # a process pays only for the sections that it reads
        enable_decoding=False,  # no variable holds JSON
        env_ignore_empty=True,
        frozen=True,
        validate_default=False,
    )

    @classmethod
    def read(cls) -> Self:
        """Raises PolicyError, which names the variable."""
        try:
            return cls()
        except ValidationError as invalid:
            first = invalid.errors()[0]
            cause = first["msg"].removeprefix("Value error, ")
            raise PolicyError(cause, place=str(first["loc"][0])) from None


class TrimmedSection(Section):
    """For values that are often written as a block in YAML, which ends in a line break."""

    @model_validator(mode="before")
    @classmethod
    def _trim(cls, given: dict[str, str]) -> Any:
        return {name: text.strip() for name, text in given.items() if text.strip()}
