"""What generated code runs in, and calls."""

from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

from admission.base.errors import EvaluationError
from admission.base.limits import ITEM_BYTES, MAP_BYTES, check_collection_length
from admission.languages.rego.builtins import Builtin
from admission.languages.rego.documents import Document
from admission.languages.rego.meter import Meter, charge
from admission.languages.rego.printing import to_json
from admission.languages.rego.steps import Function
from admission.languages.rego.tree import Place
from admission.languages.rego.values import (
    UNDEFINED,
    LazyObject,
    Rank,
    Set,
    Value,
    dig,
    equal,
    key_of,
    loaded,
    merged,
    rank,
)
from admission.values import format_path

Host: TypeAlias = Mapping[str, Callable[..., Any]]
Code: TypeAlias = Mapping[Document, Callable[..., Value]]


class Context:
    """The input and data of an evaluation, and the rules' values for them. Each `with` makes another."""

    __slots__ = ("answers", "code", "data", "host", "input", "meter", "replaced", "stand_ins", "values")

    def __init__(self, code: Code, input: Value, data: Value, host: Host, meter: Meter) -> None:
        self.code = code
        self.input = input
        self.data = data
        self.host = host
        self.meter = meter
        self.values: dict[Document, Value] = {}
        self.answers: dict[tuple[str, Rank], Value] = {}
        self.replaced: tuple[tuple[str, ...], ...] = ()
        self.stand_ins: dict[Function, Value] = {}

    def value(self, document: Document) -> Value:
        values = self.values
        if document not in values:
            if self.replaced and any(document.path[: len(path)] == path for path in self.replaced):
                values[document] = dig(self.data, document.path)
            elif evaluate := self.code.get(document):
                values[document] = evaluate(self)
            else:
                values[document] = self._package(document)
        return values[document]

    def _package(self, document: Document) -> Value:
        charge(1 + len(document.children), MAP_BYTES)
        parts = ((key_of(part.path[-1]), self.value(part)) for part in document.parts())
        rules = {key: value for key, value in parts if value is not UNDEFINED}
        given = loaded(dig(self.data, document.path))
        if type(given) is not dict:
            return rules
        return merged(rules, {key: loaded(value) for key, value in given.items()})

    def ask_host(self, name: str, *args: Value) -> Value:
        """One evaluation gets one answer to a question, so the time stands still in it."""
        question = (name, rank(list(args)))
        if question not in self.answers:
            if name not in self.host:
                raise EvaluationError(f"{name} is not available here")
            self.answers[question] = self.host[name](*map(to_json, args))
        return self.answers[question]

    def replacing(self, *replacements: tuple[tuple[str, ...] | Function, Value]) -> "Context":
        other = self._copy()
        for target, value in replacements:
            if not isinstance(target, tuple):
                other.stand_ins = {**other.stand_ins, target: value}
            elif target[0] == "input":
                other.input = _with_value(other.input, target[1:], value)
            else:
                other.data = _with_value(other.data, target[1:], value)
                other.replaced += (target[1:],)
        return other

    def _copy(self) -> "Context":
        charge(20)
        other = Context(self.code, self.input, self.data, self.host, self.meter)
        other.answers, other.replaced, other.stand_ins = self.answers, self.replaced, self.stand_ins
        return other

    def call(self, function: Function, *args: Value) -> Value:
        """For a function that a `with` may have replaced. Its stand-in can call the original."""
        context = self
        if function in self.stand_ins:
            stand_in = self.stand_ins[function]
            if not isinstance(stand_in, Builtin | Document):
                return [stand_in] if isinstance(function, Builtin) and function.is_relation else stand_in
            function, context = stand_in, self._copy()
            context.stand_ins = {}
        if isinstance(function, Document):
            return self.code[function](context, *args)
        return function.call(*args) if function.call else self.ask_host(function.name, *args)


def _with_value(root: Value, path: tuple[str, ...], value: Value) -> Value:
    if not path:
        return value
    parent = root if type(root := loaded(root)) is dict else {}
    charge(1 + len(parent), ITEM_BYTES * len(parent))
    return {**parent, path[0]: _with_value(parent.get(path[0]), path[1:], value)}


def stored_key(collection: Value, key: Value) -> Value:
    """In `data`, OPA finds the field "2" by the number 2."""
    return str(key) if type(key) is int and type(collection) is dict and str(key) in collection else key


def keep(collection: Value, key: Value) -> None:
    if isinstance(collection, LazyObject):
        collection.keep(key)


def conflict(place: Place, what: str) -> EvaluationError:
    """It names no value, since those may be secret."""
    where = ", ".join(filter(None, (format_path(place.module.path), f"line {place.line}")))
    return EvaluationError(f"{where}: conflict: {what}; make the conditions exclude each other")


def agree(earlier: Value, value: Value, place: Place, name: str) -> None:
    if not equal(earlier, value):
        raise conflict(place, f"{name} has more than one value")


def put(target: dict[Any, Value], key: Value, value: Value, place: Place) -> None:
    earlier = target.setdefault(key if type(key) is str else key_of(key), value)
    if earlier is not value and not equal(earlier, value):
        raise conflict(place, "a key of an object has more than one value")


def checked(collection: Value) -> Value:
    check_collection_length(len(collection))
    return collection


class Nest:
    """The object that rules such as `p[a][b]` build. They may add to its branches, never to a value."""

    __slots__ = ("_branches", "root")

    def __init__(self) -> None:
        self.root: dict[Any, Value] = {}
        self._branches: set[int] = set()

    def add(self, keys: list[Value], value: Value, is_member: bool, place: Place) -> None:
        charge(len(keys), MAP_BYTES * len(keys))
        target = self.root
        for key in keys[:-1]:
            target = self._branch(target, key, dict, place)
        if is_member:
            self._branch(target, keys[-1], Set, place)[key_of(value)] = value
        else:
            put(target, keys[-1], value, place)

    def _branch(self, parent: dict[Any, Value], key: Value, kind: type, place: Place) -> Value:
        branch = parent.setdefault(key_of(key), fresh := kind())
        if branch is fresh:
            self._branches.add(id(branch))
        elif id(branch) not in self._branches or type(branch) is not kind:
            raise conflict(place, "a key of an object has more than one value")
        return branch
