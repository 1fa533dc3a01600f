"""From tokens to terms and bodies.

It is written by hand, because an LALR grammar cannot hold Rego: spaces and line ends matter only in
some places, imports add keywords, and `{a | b}` is known to be a comprehension only at its end.
"""

from admission.base.errors import PolicyError
from admission.languages.rego import tree
from admission.languages.rego.numbers import NUMBERS, number_text, parse_number
from admission.languages.rego.tokens import Token, tokenize
from admission.languages.rego.tree import Body, Expression, Module, Node, Place
from admission.languages.rego.values import Set

MAX_NESTING = 50

FUTURE_KEYWORDS = frozenset({"contains", "every", "if", "in"})
_KEYWORDS = frozenset({"as", "default", "else", "import", "not", "package", "some", "with"})
_CONSTANTS = {"true": True, "false": False, "null": None}
_OPERATORS = {  # how tightly each binds, and its built-in
    "in": (1, "internal.member_2"),
    "==": (2, "equal"),
    "!=": (2, "neq"),
    "<": (2, "lt"),
    "<=": (2, "lte"),
    ">": (2, "gt"),
    ">=": (2, "gte"),
    "|": (3, "or"),
    "&": (4, "and"),
    "+": (5, "plus"),
    "-": (5, "minus"),
    "*": (6, "mul"),
    "/": (6, "div"),
    "%": (6, "rem"),
}
_ABOVE_IN = 2


class ExpressionParser:
    def __init__(self, module: Module) -> None:
        self.module = module
        self.tokens = tokenize(module)
        self.position = 0
        self.keywords = set(_KEYWORDS)
        self.negates_bodies = False
        self.depth = 0
        self._dead_ends: set[int] = set()
        """Each `|` that began no comprehension, and `,` that began no pair. None is tried twice."""

    @property
    def token(self) -> Token:
        return self.tokens[self.position]

    @property
    def place(self) -> Place:
        return Place(self.module, self.token.start)

    @property
    def kind(self) -> str:
        """The token's kind, or the keyword that it is. Before a dot, a keyword is a plain name."""
        token = self.token
        if token.kind == "name" and token.value in self.keywords and not self._is_followed_by("."):
            return str(token.value)
        return token.kind

    def _is_followed_by(self, kind: str) -> bool:
        following = self.tokens[self.position + 1]
        return following.kind == kind and following.start == self.token.end

    def touches(self, kind: str) -> bool:
        """Whether this token comes next, with no space before it."""
        return self.token.kind == kind and self.token.start == self.tokens[self.position - 1].end

    def take(self, *kinds: str) -> Token | None:
        if self.kind not in kinds:
            return None
        self.position += 1
        return self.tokens[self.position - 1]

    def expect(self, kind: str, wanted: str = "") -> Token:
        if token := self.take(kind):
            return token
        raise self.unexpected(wanted or repr(kind))

    def unexpected(self, wanted: str) -> PolicyError:
        token = self.token
        found = repr(self.module.text[token.start : token.end][:40]) if token.kind != "end" else "the end"
        fix = f"expected {wanted}"
        for near in self.tokens[max(0, self.position - 1) : self.position + 1]:
            if near.kind == "name" and near.value in FUTURE_KEYWORDS - self.keywords:
                fix = f"to use {near.value!r}, add 'import future.keywords.{near.value}' or 'import rego.v1'"
        return self.place.mistake(f"syntax error at {found}", fix)

    def block(self) -> Body:
        self.expect("{")
        if self.kind == "}":
            raise self.place.mistake("the body is empty", "put an expression in it, such as 'true'")
        body = self._body()
        self._close_body("}")
        return body

    def _body(self) -> Body:
        self._descend()
        body = [self.expression()]
        while (self.take(";") or self.token.starts_line) and self.kind not in ("}", "]", ",", "end"):
            body.append(self.expression())
        self.depth -= 1
        return body

    def _close_body(self, closing: str) -> None:
        self.expect(closing, f"{closing!r}, ';' or a new line")

    def _descend(self) -> None:
        self.depth += 1
        if self.depth > MAX_NESTING:
            raise self.place.mistake(
                f"this nests deeper than the limit of {MAX_NESTING} levels", "move a part into a variable"
            )

    def expression(self) -> Expression:
        place = self.place
        content: Node
        if self.take("some"):
            content = self._some(place)
        elif self.take("every"):
            member = self._membership(place, self._terms_before_in())
            content = tree.Every(place, member, self.block())
        elif not self.take("not"):
            content = self._statement()
        elif not self.negates_bodies:
            content = tree.Not(place, self._statement())
        else:
            body = self.block() if self.kind == "{" else [Expression(place, self._statement(), [])]
            content = tree.NotBody(place, body)
        replacements = []
        while self.take("with"):
            target = self.operand()
            self.expect("as")
            replacements.append((target, self.term()))
        return Expression(place, content, replacements)

    def _statement(self) -> Node:
        left = self.term_or_pair()
        if sign := self.take(":=", "="):
            return tree.Unification(left.place, left, self.term_or_pair(), declares=sign.kind == ":=")
        return left

    def _some(self, place: Place) -> Node:
        terms = self._terms_before_in()
        names = [term for term in terms if isinstance(term, tree.Name)]
        if self.kind != "in" and len(names) == len(terms):
            return tree.Some(place, names)
        return self._membership(place, terms)

    def _terms_before_in(self) -> list[Node]:
        terms = [self.term(_ABOVE_IN)]
        while self.take(","):
            terms.append(self.term(_ABOVE_IN))
        return terms

    def _membership(self, place: Place, terms: list[Node]) -> tree.SomeIn:
        self.expect("in")
        if len(terms) > 2:
            raise place.mistake("too many terms stand before 'in'", "give a value, or a key and a value")
        return tree.SomeIn(place, terms[0] if len(terms) == 2 else None, terms[-1], self.term(_ABOVE_IN))

    def term_or_pair(self) -> Node:
        """Outside a list, `key, value in collection` is one term."""
        first = self.term()
        position = self.position
        if "in" in self.keywords and position not in self._dead_ends and self.take(","):
            if self.kind not in ("]", "}"):
                value = self.term(_ABOVE_IN)
                if self.take("in"):
                    args = [first, value, self.term(_ABOVE_IN)]
                    return self._operations(tree.Call(first.place, ("internal.member_3",), args, True))
            self._dead_ends.add(position)
            self.position = position
        return first

    def term(self, tightness: int = 0) -> Node:
        return self._operations(self.operand(), tightness)

    def _operations(self, left: Node, tightness: int = 0) -> Node:
        while (operator := _OPERATORS.get(self.kind)) and operator[0] >= tightness:
            self.position += 1
            left = tree.Call(left.place, (operator[1],), [left, self.term(operator[0] + 1)], True)
        return left

    def operand(self) -> Node:
        self._descend()
        node = self._primary()
        while not isinstance(node, tree.Scalar):
            if (key := self.key()) is not None:
                node = node if isinstance(node, tree.Ref) else tree.Ref(node.place, node, [])
                node.path.append(key)
            elif self.touches("(") and (name := tree.dotted(node)):
                self.position += 1
                args = self.terms(")")
                is_empty_set = name == ("set",) and not args
                node = (
                    tree.Collection(node.place, Set, [])
                    if is_empty_set
                    else tree.Call(node.place, name, args)
                )
            else:
                break
        self.depth -= 1
        return node

    def key(self) -> Node | None:
        """The next `.field` or `[term]` of a reference."""
        if self.touches("."):
            self.position += 1
            if not self.touches("name"):
                raise self.unexpected("a field's name right after the dot")
            self.position += 1
            field = self.tokens[self.position - 1]
            return tree.Scalar(Place(self.module, field.start), field.value)
        if self.touches("["):
            self.position += 1
            key = self.term_or_pair()
            self.expect("]")
            return key
        return None

    def terms(self, closing: str) -> list[Node]:
        terms = []
        while not self.take(closing):
            terms.append(self.term())
            if self.kind != closing:
                self.expect(",", f"',' or {closing!r}")
        return terms

    def _primary(self) -> Node:
        place, token = self.place, self.token
        if self.kind == "name" or (self.kind == "contains" and self._is_followed_by("(")):
            is_constant = token.value in _CONSTANTS and not self._is_followed_by(".")
            self.position += 1
            return (
                tree.Scalar(place, _CONSTANTS[token.value]) if is_constant else tree.Name(place, token.value)
            )
        if self.take("scalar"):
            return tree.Scalar(place, token.value)
        if self.take("-"):
            return _negative(place, self.operand())
        if self.take("("):
            inner = self.term_or_pair()
            self.expect(")")
            return inner
        if self.take("[", "{"):
            return self._collection(place, "]" if token.kind == "[" else "}")
        if self.take("template"):
            return self._template(place)
        raise self.unexpected("a value, a variable or a call")

    def _collection(self, place: Place, closing: str) -> Node:
        if self.take(closing):
            return tree.Collection(place, list if closing == "]" else dict, [])
        kind: type = list if closing == "]" else Set
        # Only an operand can be a comprehension's value, so `[a - b | c]` holds a union.
        items = [self.operand()]
        if self.kind != "|":
            items[0] = self._operations(items[0])
        if kind is Set and self.take(":"):
            kind = dict
            items.append(self.operand())
        bar = self.position
        if bar not in self._dead_ends and self.take("|"):
            body = self._body()
            if self.kind != ",":
                self._close_body(closing)
                return tree.Comprehension(place, kind, items, body)
            self._dead_ends.add(bar)
            self.position = bar
        items[-1] = self._operations(items[-1])
        while self.take(",") and self.kind != closing:
            items.append(self.term())
            if kind is dict:
                self.expect(":")
                items.append(self.term())
        self.expect(closing, f"',' or {closing!r}")
        return tree.Collection(place, kind, items)

    def _template(self, place: Place) -> Node:
        parts: list[str | Expression] = [self.expect("text").value]
        while self.take("{"):
            parts.append(expression := self.expression())
            if isinstance(expression.content, _STATEMENTS):
                raise expression.place.mistake("this gives no value", "put a term between the braces")
            self.expect("}")
            parts.append(self.expect("text").value)
        self.expect("end of template")
        return tree.Template(place, parts)


_STATEMENTS = (tree.Unification, tree.Some, tree.SomeIn, tree.Every, tree.Not, tree.NotBody)


def _negative(place: Place, operand: Node) -> Node:
    if isinstance(operand, tree.Scalar) and type(operand.value) in NUMBERS:
        return tree.Scalar(place, parse_number(f"-{number_text(operand.value)}".removeprefix("--")))
    return tree.Call(place, ("minus",), [tree.Scalar(place, 0), operand], True)
