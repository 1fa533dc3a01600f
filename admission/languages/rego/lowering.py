"""From a rule's tree to flat steps.

Whatever is nested is moved into steps that come before, as OPA does it. That decides what a negation
covers: in `not f(input.x)` the field is read first, so the whole is undefined if it is missing.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from admission.base.errors import suggest
from admission.base.wording import count
from admission.kube.read_paths import ANY
from admission.languages.rego import steps, tree
from admission.languages.rego.arguments import check_arguments
from admission.languages.rego.builtins import BUILTINS, Builtin
from admission.languages.rego.documents import Document, Entry, Shape
from admission.languages.rego.names import Globals, Names, Scope
from admission.languages.rego.steps import Clause, Composite, Constant, Function, Step, Term, Variable
from admission.languages.rego.tree import Node, Place
from admission.languages.rego.values import Set, key_of, object_of, set_of


class Lowering:
    """Lowers one clause."""

    def __init__(self, shared: Globals, entry: Entry) -> None:
        self.shared = shared
        self.entry = entry
        self.names = Names(shared, entry.package)
        self.steps: list[Step] = []
        self.needs: dict[Document, Place] = {}
        """The documents and functions that it uses, and where."""
        self._may_loop = True

    def clause(self, branch: tree.Branch, params: list[Variable]) -> Clause:
        args = self.entry.definition.args or []
        for name in {name.name: name for arg in args for name in _pattern_names(arg)}.values():
            self.names.declare(name)
        for arg, param in zip(args, params, strict=True):
            self._unify(self._term(arg), param)
        for expression in branch.body:
            self._expression(expression)
        keys = [self._term(key) for key in self.entry.keys]
        return Clause(self.steps, keys, self._term(branch.value))

    @contextmanager
    def _apart(self) -> Iterator[list[Step]]:
        """Gathers steps in a list of their own."""
        outer, self.steps = self.steps, []
        yield self.steps
        self.steps = outer

    @contextmanager
    def _scope(self) -> Iterator[list[Step]]:
        self.names.scopes.append(Scope())
        with self._apart() as body, self._looping(True):
            yield body
        self.names.scopes.pop()

    @contextmanager
    def _looping(self, may_loop: bool) -> Iterator[None]:
        outer, self._may_loop = self._may_loop, may_loop
        yield
        self._may_loop = outer

    def _expression(self, expression: tree.Expression) -> None:
        with self._replacing(expression):
            self._statement(expression.content)

    @contextmanager
    def _replacing(self, expression: tree.Expression) -> Iterator[None]:
        before = self.shared.terms
        replacements = [self._replacement(*pair) for pair in expression.replacements]
        replacing = len(replacements) + self.shared.terms - before
        with self._apart() as inner:
            yield
        self.shared.count_terms(replacing * len(inner), expression.place)
        self.steps += [steps.With(replacements, step) for step in inner] if replacements else inner

    def _replacement(self, target: Node, value: Node) -> steps.Replacement:
        name = tree.dotted(target) or ("",)
        function = self.names.find_function(name)
        if function is not None and (isinstance(function, Builtin) or function.arity):
            self.shared.replaced.add(function)
            return steps.Replacement(function, self._stand_in(function, value))
        start = self.names.resolve(tree.Name(target.place, name[0]))
        if isinstance(start, Variable):
            raise target.place.mistake(
                "'with' cannot replace this", "name a part of input or data, or a function"
            )
        path = (*start, *name[1:])
        for end in range(2, len(path) if path[0] == "data" else 0):
            if (above := self.shared.root.find(path[1:end])) and above.entries:
                raise target.place.mistake(
                    f"'with' cannot replace a part of {above.name}", "replace all of it"
                )
        return steps.Replacement(path, self._term(value))

    def _stand_in(self, replaced: Function, value: Node) -> Term | Function:
        name = tree.dotted(value)
        found = self.names.find_function(name) if name and not self.names.declared(name[0]) else None
        if not name or found is None or (isinstance(found, Document) and not found.arity):
            return self._term(value)
        if found.arity != replaced.arity:
            raise value.place.mistake(
                f"{found.name} cannot replace {replaced.name}", f"give it {count(replaced.arity, 'argument')}"
            )
        return self._function(name, value.place)

    def _statement(self, node: Node) -> None:
        match node:
            case tree.Some():
                for name in node.names:
                    self.names.declare(name)
            case tree.SomeIn():
                self._some_in(node)
            case tree.Every():
                self._every(node)
            case tree.Not():
                self._negation(node)
            case tree.NotBody():
                with self._scope() as body:
                    for expression in node.body:
                        self._expression(expression)
                self.steps.append(steps.Negation(body, is_scope=True))
            case tree.Unification(declares=True):
                value = self._term(node.right)
                self._unify(self._declaration(node.left), value)
            case _:
                self._condition(node, self.steps)

    def _condition(self, node: Node, own: list[Step]) -> None:
        """Its outermost steps go to `own`, which a negation then covers."""
        match node:
            case tree.Unification():
                left, right = self._side(node.left, own), self._side(node.right, own)
                own += _matches(left, right)
            case tree.Call(name=("equal",), args=[left_side, right_side]):
                args = [self._side(left_side, own), self._side(right_side, own)]
                own += [steps.Invoke(result := Variable(), BUILTINS["equal"], args), steps.Test(result)]
            case tree.Call(name=("print",)) if self.names.find_function(node.name) is None:
                pass
            case tree.Call():
                function = self._callee(node)
                output = node.args[-1] if len(node.args) == function.arity + 1 else None
                pattern = self._term(output) if output else None
                result = self._call(node, function, node.args[:-1] if output else node.args, own)
                own += _matches(pattern, result) if pattern else [steps.Test(result)]
            case _:
                value = self._side(node, own)
                own.append(steps.Test(value))

    def _side(self, node: Node, own: list[Step]) -> Term:
        return self._reference(node, own) if isinstance(node, tree.Ref | tree.Name) else self._term(node)

    def _negation(self, node: tree.Not) -> None:
        if isinstance(node.negated, tree.Unification) and node.negated.declares:
            raise node.place.mistake("an assignment cannot be negated", "compare with '!=' or '=='")
        body: list[Step] = []
        with self._looping(False):
            self._condition(node.negated, body)
        self.steps.append(steps.Negation(body))

    def _some_in(self, node: tree.SomeIn) -> None:
        domain = self._term(node.domain)
        key = self._declaration(node.key, may_test=True) if node.key else Variable()
        value = self._declaration(node.value, may_test=True)
        self.steps.append(steps.Read(member := Variable(), domain, [key]))
        self._unify(value, member)

    def _every(self, node: tree.Every) -> None:
        domain, key, value = self._term(node.member.domain), Variable(), Variable()
        with self._scope() as body:
            if node.member.key:
                self._unify(self._declaration(node.member.key), key)
            self._unify(self._declaration(node.member.value), value)
            self.names.scopes.append(Scope())
            for expression in node.body:
                self._expression(expression)
            self.names.scopes.pop()
        self.steps.append(steps.ForAll(key, value, domain, body))

    def _declaration(self, pattern: Node, may_test: bool = False) -> Term:
        is_pattern = isinstance(pattern, tree.Collection) and pattern.kind is not Set
        if not (is_pattern or may_test or isinstance(pattern, tree.Name)):
            raise pattern.place.mistake(
                "only a variable, or an array or object of variables, can be assigned", "compare with '=='"
            )
        for name in {name.name: name for name in _pattern_names(pattern)}.values():
            self.names.declare(name)
        return self._term(pattern)

    def _unify(self, left: Term, right: Term) -> None:
        self.steps += _matches(left, right)

    def _term(self, node: Node) -> Term:
        self.shared.count_terms(1, node.place)
        match node:
            case tree.Scalar():
                return Constant(node.value)
            case tree.Collection():
                return _composite(node.kind, [self._term(item) for item in node.items])
            case tree.Call():
                with self._looping(True):
                    return self._call(node, self._callee(node), node.args, self.steps)
            case tree.Comprehension():
                with self._scope() as body:
                    for expression in node.body:
                        self._expression(expression)
                    head = [self._term(part) for part in node.head]
                self.steps.append(steps.Collect(result := Variable(), node.kind, head, body))
                return result
            case tree.Template():
                parts = _composite(list, [self._template_part(part) for part in node.parts])
                self.steps.append(steps.Invoke(result := Variable(), BUILTINS["internal.template"], [parts]))
                return result
        assert isinstance(node, tree.Ref | tree.Name)
        return self._reference(node, self.steps)

    def _template_part(self, part: str | tree.Expression) -> Term:
        """An expression gives the set of its values, which is empty if it is undefined."""
        if isinstance(part, str):
            return Constant(part)
        with self._scope() as body, self._replacing(part):
            value = self._term(part.content)
        self.steps.append(steps.Collect(result := Variable(), Set, [value], body))
        return result

    def _callee(self, node: tree.Call) -> Function:
        return BUILTINS[node.name[0]] if node.is_operator else self._function(node.name, node.place)

    def _function(self, name: tuple[str, ...], place: Place) -> Function:
        function = self.names.function(name, place)
        if isinstance(function, Document):
            self.needs.setdefault(function, place)
        return function

    def _call(self, node: tree.Call, function: Function, given: Sequence[Node], own: list[Step]) -> Variable:
        if len(given) != function.arity:
            raise node.place.mistake(
                f"{'.'.join(node.name)} is called with {count(len(given), 'argument')}",
                f"give it {function.arity}",
            )
        args, result = [self._term(arg) for arg in given], Variable()
        if isinstance(function, Builtin):
            check_arguments(function, given, args)
        is_rule = isinstance(function, Document) and not function.arity
        own.append(steps.Read(result, function, []) if is_rule else steps.Invoke(result, function, args))  # type: ignore[arg-type]
        return result

    def _reference(self, node: tree.Ref | tree.Name, own: list[Step]) -> Term:
        head, keys = (node.head, node.path) if isinstance(node, tree.Ref) else (node, [])
        found = self.names.resolve(head) if isinstance(head, tree.Name) else self._term(head)
        path = [self._term(key) for key in keys]
        start: Term | steps.Root | Document
        if isinstance(found, tuple):
            path[:0] = map(Constant, found[1:])
            start, path = (steps.INPUT, path) if found[0] == "input" else self._in_data(node.place, path)
        elif path:
            start = found
        else:
            return found
        own.append(steps.Read(result := Variable(), start, path, self._may_loop))
        return result

    def _in_data(self, place: Place, path: list[Term]) -> tuple[steps.Root | Document, list[Term]]:
        """The document that the path leads into, and the rest of the path."""
        document, rest = self.shared.root, list(path)
        while document.shape is Shape.PACKAGE and rest and isinstance(key := rest[0], Constant):
            if (child := document.children.get(key_of(key.value))) is None:
                self._note_data(place, document, path)
                return steps.DATA, path
            document, rest = child, rest[1:]
        if document.shape is Shape.FUNCTION:
            raise place.mistake(f"{document.name} is a function", "call it with its arguments")
        if document is self.shared.root:
            self._note_data(place, document, [])
        self.needs.setdefault(document, place)
        return document, rest

    def _note_data(self, place: Place, nearest: Document, path: list[Term]) -> None:
        pattern = tuple(
            key.value if isinstance(key, Constant) and type(key.value) is str else ANY for key in path
        )
        roots = self.shared.data_roots
        if roots is None or (pattern and pattern[0] in roots):
            self.shared.data_paths.add(pattern)
        elif not nearest.path and pattern[:1] == ("lib",):
            name = ".".join(pattern[:2])
            raise place.mistake(f"there is no package {name}", "add it to the template's libs")
        elif not nearest.path:
            known = [f"data.{name}" for name in (*roots, *nearest.children)]
            name = ".".join(("data", *pattern[:1]))
            raise place.mistake(f"{name} cannot be read", suggest(name, known))


def _pattern_names(node: Node) -> Iterator[tree.Name]:
    if isinstance(node, tree.Name):
        yield node
    elif isinstance(node, tree.Collection):
        for item in node.items[1::2] if node.kind is dict else node.items:
            yield from _pattern_names(item)


def _composite(kind: type, items: list[Term]) -> Term:
    values = [item.value for item in items if isinstance(item, Constant)]
    if len(values) < len(items):
        return Composite(kind, items)
    return Constant(values if kind is list else set_of(values) if kind is Set else object_of(values))


def _matches(left: Term, right: Term) -> list[Step]:
    """Two patterns are matched part by part, since each may give the other's variables their values."""
    left_parts, right_parts = _parts(left), _parts(right)
    if not left_parts or not right_parts or left_parts.keys() != right_parts.keys():
        return [steps.Match(left, right)]
    return [step for key, part in left_parts.items() for step in _matches(part, right_parts[key])]


def _parts(term: Term) -> dict[object, Term] | None:
    if not isinstance(term, Composite) or term.kind is Set:
        return None
    if term.kind is list:
        return dict(enumerate(term.items))
    keys = [key_of(key.value) if isinstance(key, Constant) else key for key in term.items[::2]]
    return dict(zip(keys, term.items[1::2], strict=True))
