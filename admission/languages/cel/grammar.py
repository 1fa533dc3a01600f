"""From text to tree. Lark is imported, and its tables are built, on first use."""

import re
from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any

from admission.languages.cel import literals, tree
from admission.languages.cel.objects import Uint
from admission.languages.cel.tree import Entry, Mistake, Node

MAX_SOURCE_LENGTH = 100_000
MAX_NESTING = 128

_GRAMMAR = r"""
?expr: either | either QUESTION either ":" expr -> conditional
?either: both ("||" both)*
?both: relation ("&&" relation)*
?relation: sum | relation (COMPARISON | IN) sum -> binary
?sum: product | sum (PLUS | MINUS) product -> binary
?product: unary | product TIMES unary -> binary
?unary: member | (BANG | MINUS) unary -> prefix
?member: primary
    | member "." [QUESTION] (NAME | QUOTED_NAME) -> select
    | member "." [QUESTION] NAME "(" [arguments] ")" -> method
    | member LSQB [QUESTION] expr "]" -> index
    | member LBRACE [fields] "}" -> struct
?primary: [DOT] NAME -> ident
    | [DOT] NAME "(" [arguments] ")" -> function
    | "(" expr ")"
    | LSQB [items] "]" -> list_of
    | LBRACE [pairs] "}" -> map_of
    | (INT | UINT | DOUBLE | STRING | TRUE | FALSE | NULL) -> literal
arguments: expr ("," expr)*
items: (item ("," item)* ","? | ",") -> arguments
pairs: (pair ("," pair)* ","? | ",") -> arguments
fields: (field ("," field)* ","? | ",") -> arguments
item: [QUESTION] expr
pair: [QUESTION] expr ":" expr
field: [QUESTION] (NAME | QUOTED_NAME) ":" expr

COMPARISON.1: /[<>]=?|[=!]=/
TIMES: /[*%]|\/(?!\/)/
IN: "in"
TRUE: "true"
FALSE: "false"
NULL: "null"
PLUS: "+"
MINUS: "-"
BANG: "!"
QUESTION: "?"
DOT: "."
LSQB: "["
LBRACE: "{"
NAME: /[A-Za-z_][A-Za-z0-9_]*/
QUOTED_NAME: /`[A-Za-z0-9_.\/ -]+`/
DOUBLE.3: /[0-9]*\.[0-9]+([eE][+-]?[0-9]+)?|[0-9]+[eE][+-]?[0-9]+/
UINT.2: /(0[xX][0-9a-fA-F]+|[0-9]+)[uU]/
INT.1: /0[xX][0-9a-fA-F]+|[0-9]+/
STRING.2: /[bB]?[rR]('{3}[\s\S]*?'{3}|"{3}[\s\S]*?"{3}|'[^'\n\r]*'|"[^"\n\r]*")/
    | /[bB]?('{3}(\\[\s\S]|[^\\])*?'{3}|"{3}(\\[\s\S]|[^\\])*?"{3}|'(\\.|[^\\'\n\r])*'|"(\\.|[^\\"\n\r])*")/
%ignore /[\t\n\f\r ]+/
%ignore /\/\/[^\n]*/
"""

_RESERVED = frozenset(
    {"as", "break", "const", "continue", "else", "for", "function", "if", "import", "let", "loop"}
    | {"namespace", "package", "return", "var", "void", "while"}
)
_LITERALS: dict[str, Callable[[str], Any]] = {
    "INT": literals.integer,
    "UINT": lambda text: Uint(literals.integer(text[:-1])),
    "DOUBLE": literals.double,
    "STRING": literals.quoted,
    "TRUE": lambda _: True,
    "FALSE": lambda _: False,
    "NULL": lambda _: None,
}
_ESCAPES = {"underscores": "__", "dot": ".", "dash": "-", "slash": "/"}
_ESCAPE = re.compile(f"__({'|'.join(_ESCAPES)})__")
_ESCAPED_WORDS = {f"__{word}__": word for word in (*_RESERVED, "true", "false", "null", "in")}
_SURROGATE = re.compile("[\ud800-\udfff]")


class _Builder:
    """Lark calls the method named after a rule with that rule's parts."""

    def conditional(self, parts: list[Any]) -> Node:
        condition, mark, then, otherwise = parts
        return tree.Operator(mark.start_pos, "?:", (condition, then, otherwise))

    def either(self, parts: list[Any]) -> Node:
        return tree.Operator(parts[0].offset, "||", tuple(parts))

    def both(self, parts: list[Any]) -> Node:
        return tree.Operator(parts[0].offset, "&&", tuple(parts))

    def binary(self, parts: list[Any]) -> Node:
        left, symbol, right = parts
        return tree.Operator(symbol.start_pos, symbol.value, (left, right))

    def prefix(self, parts: list[Any]) -> Node:
        symbol, operand = parts
        if symbol == "!":
            return tree.Operator(symbol.start_pos, "!", (operand,))
        # The sign belongs to the literal, or the least int could not be written.
        if type(operand) is tree.Literal and type(operand.value) in (int, float) and operand.value >= 0:
            return tree.Literal(symbol.start_pos, -operand.value)
        return tree.Operator(symbol.start_pos, "neg", (operand,))

    def select(self, parts: list[Any]) -> Node:
        operand, optional, name = parts
        return tree.Select(name.start_pos, operand, name.strip("`"), bool(optional))

    def method(self, parts: list[Any]) -> Node:
        target, optional, name, arguments = parts
        if optional:
            raise Mistake(optional.start_pos, "syntax error: '.?' selects a field and cannot call a function")
        return tree.Call(name.start_pos, name.value, target, arguments or ())

    def index(self, parts: list[Any]) -> Node:
        operand, bracket, optional, index = parts
        return tree.Index(bracket.start_pos, operand, index, bool(optional))

    def struct(self, parts: list[Any]) -> Node:
        named, brace, entries = parts
        if (name := tree.dotted_name(named)) is None:
            raise Mistake(brace.start_pos, "syntax error: unexpected '{'")
        return tree.StructOf(named.offset, name.lstrip("."), entries or ())

    def ident(self, parts: list[Any]) -> Node:
        dot, name = parts
        return tree.Ident(name.start_pos, ("." if dot else "") + _unreserved(name))

    def function(self, parts: list[Any]) -> Node:
        _, name, arguments = parts
        return tree.Call(name.start_pos, _unreserved(name), None, arguments or ())

    def list_of(self, parts: list[Any]) -> Node:
        return tree.ListOf(parts[0].start_pos, parts[1] or ())

    def map_of(self, parts: list[Any]) -> Node:
        return tree.MapOf(parts[0].start_pos, parts[1] or ())

    def literal(self, parts: list[Any]) -> Node:
        (token,) = parts
        try:
            return tree.Literal(token.start_pos, _LITERALS[token.type](token.value))
        except ValueError as error:
            raise Mistake(token.start_pos, f"syntax error: {error}") from None

    def arguments(self, parts: list[Any]) -> tuple[Node, ...]:
        return tuple(parts)

    def item(self, parts: list[Any]) -> Node:
        optional, value = parts
        return Entry(value.offset, None, value, bool(optional))

    def pair(self, parts: list[Any]) -> Node:
        optional, key, value = parts
        return Entry(key.offset, key, value, bool(optional))

    def field(self, parts: list[Any]) -> Node:
        optional, name, value = parts
        key = tree.Literal(name.start_pos, unescaped(name.strip("`")))
        return Entry(name.start_pos, key, value, bool(optional))


def unescaped(name: str) -> str:
    """The field that Kubernetes' escapes stand for: `x-y` for `x__dash__y`, and `if` for `__if__`."""
    return _ESCAPED_WORDS.get(name) or _ESCAPE.sub(lambda match: _ESCAPES[match[1]], name)


def _unreserved(name: Any) -> str:
    if name in _RESERVED:
        raise Mistake(name.start_pos, f"syntax error: {name.value!r} is a reserved word")
    return str(name.value)


@cache
def _parser() -> Any:
    from lark import Lark

    return Lark(_GRAMMAR, start="expr", parser="lalr", lexer="basic", transformer=_Builder())


@lru_cache(maxsize=4096)
def parse(source: str) -> Node:
    """The tree of an expression. Raises PolicyError, with line and column."""
    try:
        root = _parse(source)
        _check_nesting(root)
    except Mistake as mistake:
        raise mistake.located(source) from None
    return root


def _parse(source: str) -> Node:
    from lark import UnexpectedCharacters, UnexpectedToken

    if len(source) > MAX_SOURCE_LENGTH:
        raise Mistake(0, f"the expression is past the limit of {MAX_SOURCE_LENGTH:,} characters")
    if half := _SURROGATE.search(source):
        raise Mistake(half.start(), "syntax error: this is not a Unicode character")
    try:
        root: Node = _parser().parse(source)
    except UnexpectedCharacters as error:
        offset = error.pos_in_stream or 0
        if error.char in "'\"":
            raise Mistake(
                offset, "syntax error: this string does not end", "close it on the same line"
            ) from None
        fix = f"did you mean {error.char * 2!r}?" if error.char in "=&|" else ""
        raise Mistake(offset, f"syntax error: unexpected {error.char!r}", fix) from None
    except UnexpectedToken as error:
        if error.token.type == "$END":
            raise Mistake(len(source.rstrip()), "syntax error: the expression ends too early") from None
        raise Mistake(error.token.start_pos, f"syntax error: unexpected {error.token[:40]!r}") from None
    return root


def _check_nesting(root: Node) -> None:
    """The later stages recurse; the parser and this walk do not."""
    level = [root]
    for _ in range(MAX_NESTING):
        if not (level := [child for node in level for child in tree.children(node)]):
            return
    raise Mistake(level[0].offset, f"the expression is nested past the limit of {MAX_NESTING} levels")
