"""From text to a package: its name, its imports and the definitions of its rules."""

from collections import Counter

from admission.base.errors import PolicyError, suggest
from admission.languages.rego import tree
from admission.languages.rego.expression_parser import FUTURE_KEYWORDS, ExpressionParser
from admission.languages.rego.tree import Body, Branch, Definition, Module, Package, Place

ROOTS = ("data", "input")
_RULE_STARTS = ("name", "default", "else", "import", "end")


def parse(module: Module, is_v1: bool) -> Package:
    return _ModuleParser(module, is_v1).package()


class _ModuleParser(ExpressionParser):
    def __init__(self, module: Module, is_v1: bool) -> None:
        super().__init__(module)
        self.is_v1 = is_v1
        self.imports: dict[str, tuple[str, ...]] = {}
        if is_v1:
            self.keywords |= FUTURE_KEYWORDS

    def package(self) -> Package:
        place = self.place
        self.expect("package", "a first line such as 'package example'")
        name = self._dotted_name()
        definitions: list[Definition] = []
        while self.kind != "end":
            if self.take("import"):
                self._import()
            elif not self.take(";"):
                definitions += self._definitions()
        strings = (
            one.value for one in self.tokens if one.kind in ("scalar", "text") and type(one.value) is str
        )
        return Package(place, name, self.imports, definitions, self.is_v1, Counter(strings))

    def _dotted_name(self) -> tuple[str, ...]:
        place = self.place
        if name := tree.dotted(self.operand()):
            return name
        raise place.mistake("this is not a name", "write one such as lib.pods")

    def _import(self) -> None:
        place = self.place
        path = self._dotted_name()
        if path == ("rego", "v1"):
            self.is_v1 = True
            self.keywords |= FUTURE_KEYWORDS
        elif path[:2] == ("future", "keywords"):
            self._import_keywords(place, path[2:])
        elif path[0] in ROOTS:
            alias = self.expect("name", "a name").value if self.take("as") else path[-1]
            if self.imports.setdefault(alias, path) != path and self.is_v1:
                raise place.mistake(f"{alias!r} is imported twice", "rename one with 'as'")
            self.imports[alias] = path
        else:
            raise place.mistake(
                f"{'.'.join(path)} cannot be imported",
                "an import is rego.v1, or begins with data, input or future.keywords",
            )

    def _import_keywords(self, place: Place, path: tuple[str, ...]) -> None:
        keyword = ".".join(path)
        if keyword == "not":
            self.negates_bodies = True
        elif keyword in FUTURE_KEYWORDS:
            self.keywords |= {keyword, "in"} if keyword == "every" else {keyword}
        elif not keyword:
            self.keywords |= FUTURE_KEYWORDS
        else:
            raise place.mistake(f"there is no keyword {keyword!r}", suggest(keyword, FUTURE_KEYWORDS))

    def _definitions(self) -> list[Definition]:
        """One head can have several bodies, each of which is a definition."""
        is_default = bool(self.take("default"))
        place = self.place
        name = self.expect("name", "a rule").value
        if name in FUTURE_KEYWORDS - self.keywords and not self.tokens[self.position - 1].starts_line:
            raise self.unexpected("a rule")
        path = list(iter(self.key, None))
        args = self.terms(")") if self.touches("(") and self.take("(") else None
        is_member = args is None and bool(self.take("contains"))
        value = self.term_or_pair() if is_member or self.take(":=", "=") else None
        if value is None and args is None and len(path) == 1 and self.kind != "if":
            if self.is_v1:
                raise place.mistake(
                    "Rego v1 needs 'contains' in a set's rule", f"write '{name} contains ... if'"
                )
            is_member, value = True, path.pop()
        body = [] if is_default else self._rule_body()
        if value is None and not body and (args is None or is_default):
            raise self.unexpected("':=' and a value" if is_default else "a value or a body")
        branches = [Branch(value or tree.Scalar(place, True), body)]
        while not is_default and self.kind == "else":
            branches.append(self._else())
        definitions = [Definition(place, name, path, args or None, branches, is_member, is_default)]
        while self.kind == "{" and body:
            branch = Branch(branches[0].value, self._rule_body())
            definitions.append(Definition(place, name, path, args or None, [branch], is_member))
        return definitions

    def _else(self) -> Branch:
        place = self.place
        self.expect("else")
        value = self.term_or_pair() if self.take(":=", "=") else tree.Scalar(place, True)
        return Branch(value, self._rule_body())

    def _rule_body(self) -> Body:
        if self.take("if"):
            return self._block_or_expression() if self.kind == "{" else [self.expression()]
        if self.kind != "{":
            return []
        if self.is_v1:
            raise self.place.mistake("Rego v1 needs 'if' before a rule's body", "add it")
        return self.block()

    def _block_or_expression(self) -> Body:
        """After `if`, a brace can also open a set or an object, as in `if {1, 2}[x]`."""
        start, depth = self.position, self.depth
        try:
            body = self.block()
            if self.kind not in _RULE_STARTS and self.kind not in ("{", ";"):
                raise self.unexpected("a rule")
        except PolicyError as error:
            self.position, self.depth = start, depth
            try:
                return [self.expression()]
            except PolicyError:
                raise error from None
        return body
