"""Parsing, with the `jmespath` library's parser brought in line with Go's."""

from collections.abc import Callable
from typing import Any, TypeAlias

from jmespath import exceptions, lexer, parser

from admission.base.errors import PolicyError
from admission.languages.jmespath.text import from_json

Node: TypeAlias = dict[str, Any]

MAX_EXPRESSION_LENGTH = 100_000
MAX_EXPRESSION_DEPTH = 100

# The library's type stubs leave out the methods that these classes refine.
_BaseLexer: Any = lexer.Lexer
_BaseParser: Any = parser.Parser


def mistake(source: str, position: int, cause: str, fix: str = "") -> PolicyError:
    shown = source if len(source) <= 200 else f"{source[:200]}..."
    return PolicyError(f"in the expression `{shown}`, column {position + 1}: {cause}", fix=fix)


class _Lexer(_BaseLexer):  # type: ignore[misc]
    def _consume_literal(self) -> Node:
        """The library reads what is not JSON as a string. Go refuses it."""
        start = self._position
        text = self._consume_until("`").replace("\\`", "`")
        try:
            return {"type": "literal", "value": from_json(text), "start": start}
        except ValueError:
            cause = "the text between backticks is not JSON"
            raise mistake(self._expression, start, cause, "put a string in single quotes") from None


class _Parser(_BaseParser):  # type: ignore[misc]
    def read(self, source: str) -> Node:
        self._tokens = list(_Lexer().tokenize(source))
        tree: Node = self._expression(0)
        self._match("eof")
        return tree

    def _token_nud_quoted_identifier(self, token: Node) -> Node:
        return {**super()._token_nud_quoted_identifier(token), "quoted": True}

    def _token_led_lparen(self, left: Node) -> Node:
        position = self._lookahead_token(-2)["start"]
        return {**super()._token_led_lparen(left), "position": position}

    def _token_led_lbracket(self, left: Node) -> Node:
        """The library forgets to project a slice that follows an index, as in `a[0][1:].b`."""
        led: Callable[[Node], Node] = super()._token_led_lbracket
        return led({"type": "subexpression", "children": [left]})


def parse(source: str) -> Node:
    if not source.strip():
        raise PolicyError("the expression is empty", fix="write one, such as request.object.metadata.name")
    if len(source) > MAX_EXPRESSION_LENGTH:
        raise mistake(source, 0, f"it is longer than the limit of {MAX_EXPRESSION_LENGTH:,} characters")
    try:
        return _Parser().read(source)
    except exceptions.IncompleteExpressionError:
        raise mistake(source, len(source), "it ends too early", "close its brackets") from None
    except exceptions.LexerError as error:
        fix = 'put a key with special characters in double quotes, as in labels."my-key"'
        raise mistake(source, error.lexer_position, error.message, fix) from None
    except exceptions.ParseError as error:
        fix = "put a number in backticks" if error.token_type == "NUMBER" else ""
        raise mistake(
            source, error.lex_position, f"{error.token_value!r} is not expected here", fix
        ) from None
    except ValueError:
        raise mistake(source, 0, "a number in it is too long") from None
    except RecursionError:
        raise too_deep(source) from None


def too_deep(source: str) -> PolicyError:
    return mistake(source, 0, f"it nests deeper than the limit of {MAX_EXPRESSION_DEPTH} levels")
