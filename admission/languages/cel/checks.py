"""Resolve every name and macro, and refuse what the scope does not declare."""

from dataclasses import dataclass
from typing import Any, NoReturn

from admission.base.errors import EvaluationError, suggest
from admission.languages.cel import tree
from admission.languages.cel.grammar import unescaped
from admission.languages.cel.library import Overload
from admission.languages.cel.objects import MAX_INT, MAX_UINT, MIN_INT, Uint
from admission.languages.cel.resolved import Has, Invoke, Local, Macro, Variable
from admission.languages.cel.scope import Scope
from admission.languages.cel.tree import Mistake, Node

UNKNOWN: Any = object()
"""An argument whose value is not a literal."""

# For each macro and number of arguments, how many of the arguments name variables.
_MACROS: dict[str, dict[int, int]] = {
    "all": {2: 1, 3: 2},
    "exists": {2: 1, 3: 2},
    "exists_one": {2: 1, 3: 2},
    "existsOne": {2: 1, 3: 2},
    "filter": {2: 1},
    "map": {2: 1, 3: 1},
    "sortBy": {2: 1},
    "transformList": {3: 2, 4: 2},
    "transformMap": {3: 2, 4: 2},
    "transformMapEntry": {3: 2, 4: 2},
    "optMap": {2: 1},
    "optFlatMap": {2: 1},
    "or": {1: 0},
    "orValue": {1: 0},
    "hasValue": {0: 0},
}
_VARIADIC = ("math.greatest", "math.least")


@dataclass(frozen=True, slots=True)
class CallSite:
    """A call as written. `args` leaves out the receiver, and holds literals' values or UNKNOWN.

    `receiver` is a dotted name such as `resource`, or the call whose result it is, or else None.
    """

    function: str
    receiver: "str | CallSite | None"
    args: tuple[Any, ...]


class Checker:
    """Checks one expression, and notes what it reads and calls."""

    def __init__(self, scope: Scope) -> None:
        self.scope = scope
        self.paths: set[tuple[str, ...]] = set()
        self.calls: list[CallSite] = []
        self._locals: dict[str, int] = {}
        self._count = 0

    def check(self, node: Node) -> Node:
        self._count += 1
        match node:
            case tree.Ident() | tree.Select() | tree.Index():
                checked = self._reference(node)
                self._note_path(checked)
                return checked
            case tree.Literal(value=value):
                if isinstance(value, int) and not MIN_INT <= value <= (
                    MAX_UINT if type(value) is Uint else MAX_INT
                ):
                    raise Mistake(node.offset, "this number does not fit in 64 bits")
                return node
            case tree.Call():
                return self._call(node)
            case tree.Operator():
                return tree.Operator(node.offset, node.symbol, tuple(map(self.check, node.operands)))
            case tree.ListOf() | tree.MapOf():
                return type(node)(node.offset, tuple(map(self._entry, node.entries)))
            case tree.StructOf():
                self._check_struct(node)
                return tree.StructOf(node.offset, node.type_name, tuple(map(self._entry, node.entries)))
        raise Mistake(node.offset, f"{type(node).__name__} is not an expression")

    def _entry(self, entry: tree.Entry) -> tree.Entry:
        key = entry.key and self.check(entry.key)
        return tree.Entry(entry.offset, key, self.check(entry.value), entry.optional)

    def _check_struct(self, node: tree.StructOf) -> None:
        structs = self.scope.structs
        if node.type_name not in structs and structs.get(node.type_name.partition(".")[0], ()) is not None:
            fix = suggest(node.type_name, structs) if structs else "write a map, as in {'name': value}"
            raise Mistake(node.offset, f"there is no type {node.type_name!r}", fix)
        if (known := structs.get(node.type_name)) is not None:
            for entry in node.entries:
                if (name := _literal(entry.key)) not in known:
                    raise Mistake(
                        entry.offset, f"{node.type_name} has no field {name!r}", suggest(name, known)
                    )

    def _reference(self, node: Node) -> Node:
        if name := tree.dotted_name(node):
            root = name.partition(".")[0]
            if root not in self._locals:
                name = name.lstrip(".")
                if name in self.scope.variables:
                    return Variable(node.offset, name)
                if name in self.scope.constants:
                    return tree.Literal(node.offset, self.scope.constants[name])
        match node:
            case tree.Ident():
                if node.name in self._locals:
                    return Local(node.offset, self._locals[node.name])
                fix = suggest(node.name, {*self.scope.variables, *self._locals})
                raise Mistake(node.offset, f"there is no variable {node.name!r}", fix)
            case tree.Select():
                operand = self._reference(node.operand)
                return tree.Select(node.offset, operand, self._field(operand, node), node.optional)
            case tree.Index():
                return tree.Index(
                    node.offset, self._reference(node.operand), self.check(node.index), node.optional
                )
        return self.check(node)

    def _field(self, operand: Node, node: tree.Select) -> str:
        """The key that a selection reads."""
        name = unescaped(node.field)
        if type(operand) is not Variable or (known := self.scope.fields.get(operand.name)) is None:
            return name
        if node.field in known:
            return node.field
        if name not in known:
            raise Mistake(node.offset, f"{operand.name} has no field {name!r}", suggest(name, known))
        return name

    def _note_path(self, node: Node) -> None:
        path: list[str] = []
        while isinstance(node, tree.Select | tree.Index):
            self._count += 1
            key = node.field if isinstance(node, tree.Select) else _literal(node.index)
            path = [key, *path] if type(key) is str else []
            node = node.operand
        if type(node) is Variable:
            self.paths.add((node.name, *path))

    def _call(self, node: tree.Call) -> Node:
        if node.target is None:
            return self._has(node) if node.function == "has" else self._function(node.function, node)
        prefix = tree.dotted_name(node.target)
        if prefix:
            name = f"{prefix.lstrip('.')}.{node.function}"
            if name == "cel.bind":
                _check_count(node, name, [3])
                return self._bind(node, node.args[1], node.args[:1], node.args[2:])
            if name in self.scope.functions:
                return self._function(name, node)
            self._check_namespace(prefix, name, node)
        if (forms := _MACROS.get(node.function)) and (
            len(node.args) in forms or node.function not in self.scope.methods
        ):
            _check_count(node, node.function, list(forms))
            named = forms[len(node.args)]
            return self._bind(node, node.target, node.args[:named], node.args[named:])
        target = self.check(node.target)
        receiver = self.calls[-1] if type(target) is Invoke and self.calls else prefix
        if node.function not in self.scope.methods:
            fix = suggest(node.function, {*self.scope.methods, *_MACROS})
            if node.function in self.scope.functions:
                fix = f"write {node.function}(value)"
            raise Mistake(node.offset, f"there is no function {node.function!r}", fix)
        return self._invoke(node, self.scope.methods[node.function], receiver, (target,))

    def _check_namespace(self, prefix: str, name: str, node: tree.Call) -> None:
        """`math.cbrt(8)` lacks a function, which is more use to hear than that it lacks a variable."""
        if "." in prefix or prefix in self._locals or prefix in self.scope.variables:
            return
        if siblings := [known for known in self.scope.functions if known.startswith(f"{prefix}.")]:
            raise Mistake(node.offset, f"there is no function {name!r}", suggest(name, siblings))

    def _function(self, name: str, node: tree.Call) -> Node:
        if name not in self.scope.functions:
            fix = (
                f"write value.{name}(...)"
                if name in self.scope.methods
                else suggest(name, self.scope.functions)
            )
            raise Mistake(node.offset, f"there is no function {name!r}", fix)
        if name in _VARIADIC and len(node.args) > 1:
            entries = tuple(tree.Entry(arg.offset, None, arg) for arg in node.args)
            node = tree.Call(node.offset, name, None, (tree.ListOf(node.offset, entries),))
        return self._invoke(node, self.scope.functions[name], None, ())

    def _invoke(
        self,
        node: tree.Call,
        overloads: tuple[Overload, ...],
        receiver: str | CallSite | None,
        first: tuple[Node, ...],
    ) -> Node:
        name = overloads[0].name
        _check_count(node, name, [len(overload.params) - len(first) for overload in overloads])
        args = (*first, *map(self.check, node.args))
        self.calls.append(CallSite(name, receiver, tuple(map(_literal, node.args))))
        return Invoke(node.offset, tuple(each for each in overloads if len(each.params) == len(args)), args)

    def _has(self, node: tree.Call) -> Node:
        _check_count(node, "has", [1])
        field = self.check(node.args[0])
        if type(field) is not tree.Select or field.optional:
            fix = "write has(value.field), or 'key' in value"
            raise Mistake(node.offset, "the argument of has() must select a field", fix)
        return Has(node.offset, field.operand, field.field)

    def _bind(self, node: tree.Call, target: Node, names: tuple[Node, ...], body: tuple[Node, ...]) -> Node:
        target = self.check(target)
        bound: dict[str, int] = {}
        for name in names:
            if type(name) is not tree.Ident or name.name.startswith("."):
                raise Mistake(name.offset, f"{node.function}() needs a simple name for its variable here")
            if name.name in bound:
                raise Mistake(name.offset, f"both variables are named {name.name!r}", "rename one")
            self._count += 1
            bound[name.name] = self._count
        outer, before = self._locals, self._count
        self._locals = outer | bound
        args = tuple(map(self.check, body))
        self._locals = outer
        return Macro(node.offset, node.function, target, tuple(bound.values()), args, self._count - before)


class LateChecker(Checker):
    """CEL's unchecked mode: a mistake becomes an error in evaluation, which `&&` and `||` can absorb."""

    def check(self, node: Node) -> Node:
        try:
            return super().check(node)
        except Mistake as mistake:
            overload = Overload("error", False, (str,), _fail)
            return Invoke(node.offset, (overload,), (tree.Literal(node.offset, mistake.cause),))


def _fail(cause: str) -> NoReturn:
    raise EvaluationError(cause)


def _literal(node: Node | None) -> Any:
    return node.value if type(node) is tree.Literal else UNKNOWN


def _check_count(node: tree.Call, name: str, counts: list[int]) -> None:
    if len(node.args) not in counts:
        takes = " or ".join(map(str, sorted(set(counts))))
        noun = "argument" if takes == "1" else "arguments"
        raise Mistake(node.offset, f"{name}() takes {takes} {noun}, not {len(node.args)}")
