"""From text to tokens."""

import re
from typing import Any, NamedTuple

from admission.base import go_json
from admission.base.errors import LimitExceeded
from admission.languages.rego.numbers import parse_number
from admission.languages.rego.tree import Module, Place

MAX_SOURCE_LENGTH = 200_000

_SPACE = re.compile(r"(?:[ \t\r\n\ufeff]+|#[^\n]*)*+")
_TOKEN = re.compile(
    r"(?P<name>[A-Za-z_][A-Za-z0-9_]*)"
    r"|(?P<number>(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]+)?)"
    r'|(?P<string>"(?:[^"\\\n]|\\.)*+"|`[^`]*`)'
    r'|(?P<template>\$["`])'
    r"|(?P<symbol>[:=!<>]=|[-+*/%&|<>=(){}\[\],;:.])"
)
_TEMPLATE_TEXT = {'"': re.compile(r'(?:[^"\\\n{]|\\.)*+'), "`": re.compile(r"(?:\\\{|[^`{])*+")}
_UNCLOSED = ("this string does not end", "close it with the quote that opened it")
_FIXES = {"'": "put strings in double quotes", "!": "negate with 'not'"}


class Token(NamedTuple):
    kind: str
    """`name`, `scalar`, `template`, `text` and `end of template`, `end`, or the symbol itself."""
    value: Any
    start: int
    end: int
    starts_line: bool = False


def tokenize(module: Module) -> list[Token]:
    text = module.text
    if len(text) > MAX_SOURCE_LENGTH:
        raise Place(module, 0).mistake(
            f"the module is longer than the limit of {MAX_SOURCE_LENGTH:,} characters", "split it into libs"
        )
    tokens: list[Token] = []
    braces: list[str] = []  # for each one that is open, the quote of the template that it interrupts
    position = 0
    while (start := _end_of(_SPACE, text, position)) < len(text):
        place = Place(module, start)
        if not (match := _TOKEN.match(text, start)):
            if text[start] in '"`':
                raise place.mistake(*_UNCLOSED)
            raise place.mistake(f"{text[start]!r} has no meaning here", _FIXES.get(text[start], "remove it"))
        kind, value = _read(match, place)
        tokens.append(Token(kind, value, start, match.end(), text.find("\n", position, start) >= 0))
        position = match.end()
        if kind == "{":
            braces.append("")
        elif quote := value[1] if kind == "template" else kind == "}" and braces and braces.pop():
            position = _template_text(Place(module, position), quote, tokens, braces)
    end = len(text.rstrip())
    return [*tokens, Token("end", "", end, end, True)]


def _end_of(pattern: re.Pattern[str], text: str, position: int) -> int:
    match = pattern.match(text, position)
    return match.end() if match else position


def _read(match: re.Match[str], place: Place) -> tuple[str, Any]:
    text = match[0]
    if match.lastgroup == "string":
        return "scalar", text[1:-1] if text[0] == "`" else _unescaped(text[1:-1], place)
    if match.lastgroup == "number":
        try:
            return "scalar", parse_number(text)
        except LimitExceeded as error:
            raise place.mistake(str(error), "use a smaller one") from None
    return text if match.lastgroup == "symbol" else str(match.lastgroup), text


def _unescaped(text: str, place: Place) -> str:
    try:
        return str(go_json.loads(f'"{text}"'.encode(errors="replace")))
    except ValueError:
        raise place.mistake(
            "this string has an unknown escape or a control character",
            "double each backslash, or put the string in backticks",
        ) from None


def _template_text(place: Place, quote: str, tokens: list[Token], braces: list[str]) -> int:
    """Reads up to the template's next expression or its end, and gives the position after that."""
    text, start = place.module.text, place.offset
    end = _end_of(_TEMPLATE_TEXT[quote], text, start)
    piece = text[start:end].replace("\\{", "{")
    tokens.append(Token("text", piece if quote == "`" else _unescaped(piece, place), start, end))
    if text.startswith("{", end):
        braces.append(quote)
        tokens.append(Token("{", "{", end, end + 1))
    elif text.startswith(quote, end):
        tokens.append(Token("end of template", quote, end, end + 1))
    else:
        raise place.mistake(*_UNCLOSED)
    return end + 1
