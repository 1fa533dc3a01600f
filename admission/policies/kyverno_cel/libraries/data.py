"""The libraries that work on plain values: user, hash, json, yaml, gzip, math, random, transform and x509."""

import gzip
import hashlib
import io
import math
import zlib
from functools import partial
from typing import Any

import orjson

from admission.base.errors import EvaluationError, PolicyError
from admission.base.limits import (
    MAX_ALIAS_NODES,
    MAX_DEPTH,
    MAX_STRING_LENGTH,
    parsed_size,
    parsed_yaml_size,
    too_deep,
)
from admission.documents.yaml import load_value
from admission.kube.service_accounts import split_account
from admission.languages.cel import Cost, Library, Meter, to_json
from admission.languages.jmespath import text as json_text
from admission.languages.kubernetes_cel.activation import Activation
from admission.values import Json

library = Library()


def with_doubles(value: Json) -> Json:
    """Kyverno reads every number in outside data as a double, and policies do their sums accordingly."""
    if type(value) is dict:
        return {key: with_doubles(item) for key, item in value.items()}
    if type(value) is list:
        return [with_doubles(item) for item in value]
    return float(value) if type(value) is int else value


@library.function("parseServiceAccount", str, returns=dict, also="user.parseServiceAccount")
def parse_service_account(username: str) -> dict[str, str]:
    namespace, name = split_account(username)
    return {"Name": name, "Namespace": namespace}


def _digest(algorithm: str, text: str) -> str:
    return hashlib.new(algorithm, text.encode(), usedforsecurity=False).hexdigest()


for _algorithm in ("md5", "sha1", "sha256"):
    library.function(_algorithm, str, returns=str, pure=True, also=f"hash.{_algorithm}")(
        partial(_digest, _algorithm)
    )


@library.function("json.unmarshal", str, cost=Cost.OWN)
def unmarshal(meter: Meter, text: str) -> Json:
    meter.charge(20 + len(text))
    meter.hold(2 * parsed_size(text))
    try:
        value = orjson.loads(text)
    except orjson.JSONDecodeError as error:
        raise EvaluationError(f"the text is not JSON: line {error.lineno}, column {error.colno}") from None
    if too_deep(value):
        raise EvaluationError(f"the JSON is nested past the limit of {MAX_DEPTH} levels")
    return with_doubles(value)


@library.function("json.marshal", object, returns=str, cost=Cost.OWN)
def marshal(meter: Meter, value: Any) -> str:
    text = json_text.to_json(to_json(value, meter))
    meter.charge_text(len(text))
    return text


@library.function("gzip.compress", (str, bytes), returns=bytes, cost=Cost.OWN)
def compress(meter: Meter, data: str | bytes) -> bytes:
    """With no time in its header, so that a mutation gives the same bytes again."""
    meter.charge(200 + len(data))
    meter.hold(len(data))
    return gzip.compress(data.encode() if isinstance(data, str) else data, compresslevel=6, mtime=0)


@library.function("gzip.decompress", bytes, returns=str, cost=Cost.OWN)
def decompress(meter: Meter, data: bytes) -> str:
    meter.charge(200 + len(data))
    try:
        raw = gzip.GzipFile(fileobj=io.BytesIO(data)).read(MAX_STRING_LENGTH + 1)
        meter.charge_text(len(raw))
        return raw.decode()
    except (OSError, EOFError, zlib.error, UnicodeDecodeError):
        raise EvaluationError("the bytes are not text that gzip has compressed") from None


@library.function("yaml.parse", str, cost=Cost.OWN)
def parse_yaml(meter: Meter, text: str) -> Json:
    # A few aliases can stand for as many nodes as their limit allows.
    expanded = MAX_ALIAS_NODES if "*" in text and "&" in text else 0
    meter.charge(max(expanded, 200) + 8 * len(text))
    meter.hold(parsed_yaml_size(text) + 8 * expanded)
    try:
        return with_doubles(load_value(text))
    except PolicyError as error:
        raise EvaluationError(f"the text cannot be read as YAML: {error}") from None


@library.function("math.round", float, int, returns=float, cost=Cost.FIXED)
def round_to(number: float, places: int) -> float:
    """Halves round away from zero."""
    if abs(places) > 300:
        raise EvaluationError("math.round() takes at most 300 places")
    scale = 10.0**places
    if not math.isfinite(scaled := abs(number) * scale):
        return number
    whole = math.floor(scaled)
    return math.copysign((whole + (scaled - whole >= 0.5)) / scale, number)


@library.function("random", returns=str, variables=True, also="random.random")
@library.function("random", str, returns=str, variables=True, also="random.random")
def random(activation: Activation, pattern: str = "[0-9a-z]{8}") -> str:
    from admission.languages.jmespath.functions.random_text import random_text

    try:
        return random_text(activation.door, pattern)
    except ValueError as error:
        raise EvaluationError(f"random(): {error}") from None


@library.function("listObjToMap", list, list, str, str, returns=dict, also="transform.listObjToMap")
def list_objects_to_map(keys: list[Any], values: list[Any], key: str, value: str) -> dict[str, Any]:
    if len(keys) != len(values):
        raise EvaluationError(f"listObjToMap() takes lists of one length, not {len(keys)} and {len(values)}")
    if not all(type(item) is dict for item in (*keys, *values)):
        raise EvaluationError("listObjToMap() takes lists of maps")
    if not all(type(item.get(key)) is str for item in keys):
        raise EvaluationError(f"listObjToMap() needs a string at {key!r} in each map of the first list")
    return {named[key]: valued.get(value) for named, valued in zip(keys, values, strict=True)}


@library.function("x509.decode", str, cost=Cost.OWN)
def decode_x509(meter: Meter, pem: str) -> Json:
    from admission.languages.jmespath.x509 import describe

    meter.charge(5000 + len(pem))
    try:
        return with_doubles(describe(pem))
    except ValueError as error:
        raise EvaluationError(f"x509.decode(): {error}") from None
