"""The encoders extension."""

import base64

from admission.base.errors import EvaluationError
from admission.languages.cel.library import Library

library = Library()


@library.function("base64.encode", bytes, returns=str)
def encode(data: bytes) -> str:
    return base64.b64encode(data).decode()


@library.function("base64.decode", str, returns=bytes)
def decode(text: str) -> bytes:
    """As in cel-go, line breaks are skipped and the padding may be left off."""
    text = text.replace("\n", "").replace("\r", "")
    try:
        return base64.b64decode(text if "=" in text else text + "=" * (-len(text) % 4), validate=True)
    except ValueError:
        raise EvaluationError("illegal base64 data") from None
