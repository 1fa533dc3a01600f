"""Base64, hashes, JSON and YAML."""

import base64
import hashlib

from admission.base.errors import PolicyError
from admission.base.limits import check_string_length, parsed_size, parsed_yaml_size
from admission.languages.jmespath.functions.registry import STRING, function
from admission.languages.jmespath.text import from_json
from admission.values import Json

function("md5", STRING)(lambda text: hashlib.md5(text.encode(), usedforsecurity=False).hexdigest())
function("sha1", STRING)(lambda text: hashlib.sha1(text.encode(), usedforsecurity=False).hexdigest())
function("sha256", STRING)(lambda text: hashlib.sha256(text.encode()).hexdigest())
function("parse_json", STRING, size=parsed_size)(from_json)


@function("base64_encode", STRING)
def base64_encode(text: str) -> str:
    data = text.encode()
    check_string_length(len(data) * 4 // 3)
    return base64.b64encode(data).decode()


@function("base64_decode", STRING)
def base64_decode(text: str) -> str:
    return base64.b64decode(text.replace("\r", "").replace("\n", ""), validate=True).decode(errors="replace")


@function("parse_yaml", STRING, size=parsed_yaml_size)
def parse_yaml(text: str) -> Json:
    from admission.documents.yaml import load_value

    try:
        return load_value(text)
    except PolicyError as error:
        raise ValueError(error.cause) from None
