"""Fields of any resource that a config names, such as `spec.source.url`."""

from typing import Annotated

from pydantic import AfterValidator


def _checked(text: str) -> str:
    if not all(text.split(".")) or "[" in text:
        raise ValueError(f"{text[:80]!r} is not a field; write its keys with dots between, as in spec.url")
    return text


FieldPath = Annotated[str, AfterValidator(_checked)]
