"""Bodies in and out."""

from collections.abc import Mapping
from typing import IO, Any

import orjson
from rest_framework import parsers, renderers
from rest_framework.exceptions import APIException, ParseError

from admission.base.limits import MAX_FILE_BYTES, MIB, too_deep
from admission.documents.yaml import TOO_DEEP
from admission.spool.record import json_bytes

Context = Mapping[str, Any] | None


class TooLarge(APIException):
    status_code = 413
    default_detail = f"the body is past the limit of {MAX_FILE_BYTES // MIB} MiB"


class JsonParser(parsers.BaseParser):
    media_type = "application/json"

    def parse(self, stream: IO[Any], media_type: str | None = None, parser_context: Context = None) -> Any:
        try:
            value = orjson.loads(_text(stream))
        except orjson.JSONDecodeError as error:
            raise ParseError(f"the body is not valid JSON: {error}") from None
        if too_deep(value):
            raise ParseError(TOO_DEEP)
        return value


class YamlParser(parsers.BaseParser):
    """A file as it is, which stands for `{"text": ...}`."""

    media_type = "application/yaml"

    def parse(self, stream: IO[Any], media_type: str | None = None, parser_context: Context = None) -> Any:
        return {"text": _text(stream)}


class JsonRenderer(renderers.BaseRenderer):
    media_type = "application/json"
    format = "json"
    charset = None

    def render(
        self, data: Any, accepted_media_type: str | None = None, renderer_context: Context = None
    ) -> bytes:
        return b"" if data is None else json_bytes(data)


def _text(stream: IO[bytes]) -> str:
    if len(raw := stream.read(MAX_FILE_BYTES + 1)) > MAX_FILE_BYTES:
        raise TooLarge
    try:
        return raw.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise ParseError("the body is not UTF-8") from None
