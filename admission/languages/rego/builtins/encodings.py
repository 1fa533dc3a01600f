"""JSON, YAML, base64, hex, URL queries and hashes. Bytes that are no UTF-8 are decoded as U+FFFD."""

import base64
import hashlib
import hmac
import json
import re
from collections.abc import Callable
from typing import Any, NoReturn
from urllib.parse import parse_qs, quote_plus, unquote_plus

from admission.base import go_json, limits
from admission.base.errors import LimitExceeded, PolicyError
from admission.documents.yaml import dump_value, load_value
from admission.languages.rego.builtins.registry import (
    ANY,
    ARRAY,
    OBJECT,
    SET,
    STRING,
    all_of,
    builtin,
    require,
)
from admission.languages.rego.meter import charge, charge_items, charge_text
from admission.languages.rego.numbers import parse_number
from admission.languages.rego.printing import join, json_text
from admission.languages.rego.values import Value, sorted_members

_BAD_ESCAPE = re.compile("%(?![0-9a-fA-F]{2})")
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")
_BASE64 = re.compile(r"(?:[A-Za-z0-9+/]{4})*+(?:[A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?")
_FROM_URL_ALPHABET = str.maketrans("-_+/", "+/!!")
_OPTIONS = {"pretty": bool, "indent": str, "prefix": str}


def _validity(name: str, decode: Callable[[str], Value]) -> None:
    @builtin(name, ANY)
    def is_valid(text: Value) -> bool:
        try:
            require(type(text) is str)
            decode(text)
        except ValueError:
            return False
        return True


builtin("json.marshal", ANY)(json_text)


@builtin("json.marshal_with_options", ANY, OBJECT)
def marshal_with_options(value: Value, options: dict[str, Any]) -> str:
    require(all(type(given) is _OPTIONS.get(name) for name, given in options.items()))
    if not options.get("pretty", bool(options)):
        return json_text(value)
    prefix = options.get("prefix", "")
    return join("", [prefix, json_text(value, options.get("indent", "\t"), "\n" + prefix)])


@builtin("json.unmarshal", STRING)
def unmarshal(text: str) -> Value:
    charge(len(text) >> 2, limits.parsed_size(text))
    if _SURROGATE.search(text):
        return go_json.loads(text.encode())
    return json.loads(text, parse_int=_number, parse_float=_number, parse_constant=_refuse)


def _number(text: str) -> Value:
    charge(5)
    return parse_number(text)


def _refuse(word: str) -> NoReturn:
    raise ValueError(f"{word} is no JSON value")


@builtin("yaml.marshal", ANY)
def marshal_yaml(value: Value) -> str:
    text = json_text(value)
    _charge_yaml(text)
    return dump_value(json.loads(text)).removesuffix("...\n")


@builtin("yaml.unmarshal", STRING)
def unmarshal_yaml(text: str) -> Value:
    _charge_yaml(text)
    try:
        return load_value(text)
    except PolicyError as error:
        if "limit" in error.cause:
            raise LimitExceeded(error.cause) from None
        raise ValueError(error.cause) from None


def _charge_yaml(text: str) -> None:
    charge(len(text), limits.parsed_yaml_size(text))


def _encoder(name: str, encode: Callable[[bytes], bytes]) -> None:
    @builtin(name, STRING)
    def call(text: str) -> str:
        encoded = encode(text.encode())
        charge_text(len(encoded))
        return encoded.decode()


_encoder("base64.encode", base64.b64encode)
_encoder("base64url.encode", base64.urlsafe_b64encode)
_encoder("base64url.encode_no_pad", lambda data: base64.urlsafe_b64encode(data).rstrip(b"="))
_encoder("hex.encode", lambda data: data.hex().encode())


@builtin("base64.decode", STRING)
def decode_base64(text: str) -> str:
    charge_text(len(text))
    text = text.replace("\r", "").replace("\n", "")
    require(_BASE64.fullmatch(text))
    return base64.b64decode(text).decode(errors="replace")


@builtin("base64url.decode", STRING)
def decode_base64_url(text: str) -> str:
    padding = "" if text.endswith("=") else "=" * (-len(text) % 4)
    return decode_base64(text.translate(_FROM_URL_ALPHABET) + padding)


@builtin("hex.decode", STRING)
def decode_hex(text: str) -> str:
    charge_text(len(text))
    return base64.b16decode(text, casefold=True).decode(errors="replace")


_validity("json.is_valid", unmarshal)
_validity("yaml.is_valid", unmarshal_yaml)
_validity("base64.is_valid", decode_base64)


@builtin("urlquery.encode", STRING)
def encode_query_part(text: str) -> str:
    charge(len(text))
    encoded = quote_plus(text)
    charge_text(len(encoded))
    return encoded


@builtin("urlquery.decode", STRING)
def decode_query_part(text: str) -> str:
    _check_escapes(text)
    return unquote_plus(text)


def _check_escapes(text: str) -> None:
    charge_text(len(text))
    charge_items(text.count("%") + text.count("&"))
    require(not _BAD_ESCAPE.search(text))


@builtin("urlquery.encode_object", OBJECT)
def encode_query(fields: dict[str, Value]) -> str:
    pairs = []
    for name in sorted(all_of(list(fields), STRING)):
        require(type(value := fields[name]) in STRING | ARRAY | SET)
        for text in [value] if type(value) is str else all_of(sorted_members(value), STRING):
            pairs.append(f"{encode_query_part(name)}={encode_query_part(text)}")
    return join("&", pairs)


@builtin("urlquery.decode_object", STRING)
def decode_query(text: str) -> dict[str, list[str]]:
    _check_escapes(text)
    require(";" not in text)
    return parse_qs(text, keep_blank_values=True)


def _hash(algorithm: str) -> None:
    builtin(f"crypto.{algorithm}", STRING)(lambda text: hashlib.new(algorithm, text.encode()).hexdigest())


def _signature(algorithm: str) -> None:
    @builtin(f"crypto.hmac.{algorithm}", STRING, STRING)
    def sign(text: str, key: str) -> str:
        return hmac.digest(key.encode(), text.encode(), algorithm).hex()


for _algorithm in ("md5", "sha1", "sha256"):
    _hash(_algorithm)
for _algorithm in ("md5", "sha1", "sha256", "sha512"):
    _signature(_algorithm)
builtin("crypto.hmac.equal", STRING, STRING)(
    lambda left, right: hmac.compare_digest(left.encode(), right.encode())
)
