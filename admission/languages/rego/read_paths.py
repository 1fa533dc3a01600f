"""Which parts of the input or the data a rule reads, and which it only hands on."""

from collections.abc import Mapping

from admission.kube.read_paths import ANY, ITEM
from admission.languages.path_tracing import COMPUTED, EMPTY, Source, Tracer, either
from admission.languages.rego import steps
from admission.languages.rego.builtins import Builtin
from admission.languages.rego.documents import Document, Shape
from admission.languages.rego.steps import Composite, Constant, Function, Plan, Step, Term, Variable
from admission.languages.rego.values import Set

_MAX_STEPS = 20_000
_MEMBER = "{}"
"""Stands for a set's members, as ITEM does for an array's."""
_GLANCING = frozenset({"count", "type_name", "object.keys"})

Roots = Mapping[steps.Root, Source]


class _TooLong(Exception):
    """Functions can call each other with ever new arguments."""


def trace(
    document: Document, plans: Mapping[Document, Plan], replaced: set[Function], roots: Roots, tracer: Tracer
) -> Source:
    try:
        return _Program(plans, replaced, roots, tracer).document(document, ())
    except (_TooLong, RecursionError):
        return tracer.use(*roots.values())


class _Program:
    def __init__(
        self, plans: Mapping[Document, Plan], replaced: set[Function], roots: Roots, tracer: Tracer
    ) -> None:
        self.plans = plans
        self.replaced = replaced
        self.roots = roots
        self.tracer = tracer
        self.steps_left = _MAX_STEPS
        self._known: dict[tuple[Document, tuple[Source, ...]], Source] = {}

    def document(self, document: Document, args: tuple[Source, ...]) -> Source:
        if (document, args) not in self._known:
            self._known[document, args] = self._trace(document, args)
        return self._known[document, args]

    def _trace(self, document: Document, args: tuple[Source, ...]) -> Source:
        tracer = self.tracer
        if (plan := self.plans.get(document)) is None:
            return tracer.use(*(self.document(part, ()) for part in document.parts()))
        values, loops = [], False
        for chain in (*plan.chains, *filter(None, [plan.default])):
            for clause in chain.clauses:
                body = _Body(self, dict(zip(plan.params, args, strict=True)))
                body.run(clause.body)
                tracer.use(*map(body.term, clause.keys))
                values.append(body.term(clause.value))
                loops |= body.loops
        if document.shape is Shape.SET:
            return tracer.holding(_MEMBER, either(values))
        if document.shape is Shape.OBJECT or loops or len(plan.chains) > 1:
            # Two solutions are compared whole, to find a conflict.
            return tracer.use(*values)
        return either(values)


class _Body:
    def __init__(self, program: _Program, sources: dict[Variable, Source], is_ordered: bool = False) -> None:
        self.program = program
        self.tracer = program.tracer
        self.sources = sources
        self.is_ordered = is_ordered
        self.loops = False

    def run(self, body: list[Step]) -> None:
        self.program.steps_left -= 1 + len(body)
        if self.program.steps_left < 0:
            raise _TooLong
        for step in body:
            self._step(step)

    def _inner(self, body: list[Step], own: dict[Variable, Source], is_ordered: bool = False) -> "_Body":
        inner = _Body(self.program, self.sources | own, is_ordered)
        inner.run(body)
        return inner

    def _step(self, step: Step) -> None:
        match step:
            case steps.Read():
                self.sources[step.result] = self._read(step)
            case steps.Match():
                if isinstance(step.value, Constant) and self._is_bound(step.pattern):
                    self._match(step.value, self.term(step.pattern))
                else:
                    self._match(step.pattern, self.term(step.value))
            case steps.Invoke():
                self.sources[step.result] = self._invoke(step)
            case steps.Test():
                self.tracer.glance(self.term(step.value))
            case steps.Collect():
                head = self._inner(step.body, {}, step.kind is list).term
                self.sources[step.result] = self._collection(step.kind, [*map(head, step.head)], True)
            case steps.Negation():
                self._inner(step.body, {})
            case steps.ForAll():
                key, value = self._entries(self.term(step.domain))
                self._inner(step.body, {step.key: key, step.value: value})
            case steps.With():
                for replacement in step.replacements:
                    self._replacement(replacement.value)
                self._step(step.step)

    def _replacement(self, value: Term | Function) -> None:
        """It counts as read whole, so it need not be followed."""
        if isinstance(value, Document):
            self.tracer.use(self.program.document(value, (COMPUTED,) * value.arity))
        elif not isinstance(value, Builtin):
            self.tracer.use(self.term(value))

    def term(self, term: Term) -> Source:
        if isinstance(term, Variable):
            return self.sources[term]
        if isinstance(term, Constant):
            return EMPTY
        if term.kind is dict:
            self.tracer.use(*map(self.term, term.items[::2]))
            pairs = zip(term.items[::2], term.items[1::2], strict=True)
            return either(self.tracer.holding(_field(key), self.term(value)) for key, value in pairs)
        return self._collection(term.kind, [*map(self.term, term.items)], False)

    def _collection(self, kind: type, parts: list[Source], can_conflict: bool) -> Source:
        if kind is dict and can_conflict:
            return self.tracer.use(*parts)
        return self.tracer.holding(_MEMBER if kind is Set else ITEM, either(parts))

    def _is_bound(self, term: Term) -> bool:
        return all(variable in self.sources for variable in steps.variables(term))

    def _members(self, source: Source) -> Source:
        return self.tracer.child(frozenset(one for one in source if one.inside[:1] == (_MEMBER,)), _MEMBER)

    def _glance(self, source: Source) -> Source:
        """A set's size depends on which of its members are equal."""
        self.tracer.use(self._members(source))
        return self.tracer.glance(source)

    def _entries(self, source: Source) -> tuple[Source, Source]:
        members = self._members(source)
        if self.is_ordered:
            self.tracer.use(members)
        return members | COMPUTED, self.tracer.child(source, ANY)

    def _child(self, source: Source, key: Term) -> Source:
        self.tracer.use(self.term(key), self._members(source))
        is_index = isinstance(key, Constant) and type(key.value) is int
        return self.tracer.child(
            source, ITEM if is_index and not any(one.inside for one in source) else _field(key)
        )

    def _read(self, step: steps.Read) -> Source:
        if isinstance(step.start, steps.Root):
            source = self.program.roots[step.start]
        elif isinstance(step.start, Document):
            source = self.program.document(step.start, ())
        else:
            source = self.term(step.start)
        for term in step.path:
            if self._is_bound(term):
                source = self._child(source, term)
            else:
                self.loops = True
                key, source = self._entries(source)
                self._match(term, key)
        return source

    def _match(self, pattern: Term, source: Source) -> None:
        if _is_plain(pattern):
            self.tracer.glance(source)
        elif self._is_bound(pattern):
            self.tracer.use(self.term(pattern), source)
        elif isinstance(pattern, Variable):
            self.sources[pattern] = source
        else:
            assert isinstance(pattern, Composite)
            self._glance(source)
            if pattern.kind is list:
                for item in pattern.items:
                    self._match(item, self.tracer.items(source))
            else:
                for key, item in zip(pattern.items[::2], pattern.items[1::2], strict=True):
                    self._match(item, self._child(source, key))

    def _invoke(self, step: steps.Invoke) -> Source:
        function, tracer, args = step.function, self.tracer, [*map(self.term, step.args)]
        if function in self.program.replaced:
            tracer.use(*args)
        if isinstance(function, Document):
            return self.program.document(function, tuple(args))
        self.loops |= function.is_relation
        name = function.name
        if name in _GLANCING or name.startswith("is_"):
            return self._glance(args[0])
        if name in ("equal", "neq") and any(map(_is_plain, step.args)):
            return tracer.glance(either(args))
        if name == "array.concat":
            tracer.glance(either(args))
            return tracer.holding(ITEM, tracer.items(either(args)))
        if name == "object.get" and (keys := _constant_keys(step.args[1])):
            source = args[0]
            for key in keys:
                source = self._child(source, Constant(key))
            return source | args[2]
        return tracer.use(*args)


def _field(key: Term) -> str:
    return key.value if isinstance(key, Constant) and type(key.value) is str else ANY


def _constant_keys(term: Term) -> list[object]:
    if not isinstance(term, Constant):
        return []
    return term.value if type(term.value) is list else [term.value]


def _is_plain(term: Term) -> bool:
    """Comparing with a scalar, or with an empty collection, looks no deeper than the keys."""
    return isinstance(term, Constant) and not (isinstance(term.value, list | dict) and term.value)
