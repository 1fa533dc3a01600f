"""Which paths of a request a rule's `{{ }}` variables, context entries and loops read."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace

from admission.base.errors import PolicyError
from admission.kube.read_paths import ANY, ITEM
from admission.languages.jmespath import Rewrite, compile_expression
from admission.languages.jmespath.read_paths import trace
from admission.languages.path_tracing import COMPUTED, Source, Tracer, either
from admission.policies.dotted_names import split_name
from admission.policies.kyverno.foreach import bare_list
from admission.policies.kyverno.references import resolve_references
from admission.policies.kyverno.spec import ContextEntry, Guarded, Loop
from admission.policies.kyverno.variables import VARIABLE, at_same_place, is_config
from admission.values import Json, Path

_UNKNOWN = "\ud800"
"""In place of a variable's value. No document holds a lone surrogate."""
_LITERAL = re.compile(r"'(?:[^'\\]|\\.)*'")


@dataclass(frozen=True, slots=True)
class Variables:
    """The variables at one place in a rule."""

    tracer: Tracer
    scope: Source
    rewrite: Rewrite | None
    positions: frozenset[str] = frozenset()
    """The names that hold a loop's position, which can add nothing but a number to an expression or patch."""
    depth: int = 0
    literals_stay_text: bool = False
    """Takes a variable between single quotes for text, although a quote in its value could end that."""

    def guarded(self, spec: Guarded) -> "Variables":
        """With the context entries, and past the preconditions."""
        inner = self
        for entry in spec.context:
            inner = inner._with_entry(entry)
        if (written := spec.preconditions) is not None:
            inner.use_all(
                [one.model_dump() for one in written] if isinstance(written, list) else written.model_dump()
            )
        return inner

    def loop(self, spec: Loop) -> tuple["Variables", Source]:
        """Those inside the loop, and its element. A value that is no list counts as a list of one."""
        listed = self.search(bare_list(spec.source), self.scope)
        element = self.tracer.items(listed) | frozenset(one for one in listed if one.inside[:1] != (ITEM,))
        inner, positions = self, {"elementIndex", f"elementIndex{self.depth}"}
        for name in ("element", f"element{self.depth}"):
            inner = inner._with(name, element)
        inner = replace(inner, positions=inner.positions | positions, depth=self.depth + 1)
        return inner.guarded(spec), element

    def use_all(self, value: Json) -> None:
        """Reads whole what the variables anywhere in this value give."""
        self.tracer.use(self.value(value))

    def value(self, value: Json, path: Path | None = None, document: Json = None) -> Source:
        """With its `path` in a `document`, `{{ @ }}` and `$(...)` can be followed."""
        if isinstance(value, str):
            return self.text(value, path, document)
        if not isinstance(value, dict | list | tuple):
            return COMPUTED
        entries: Iterable[tuple[str | int, Json]] = (
            value.items() if isinstance(value, dict) else enumerate(value)
        )
        parts = []
        for key, item in entries:
            below = None if path is None else (*path, key)
            name = self.key(key, below, document) if isinstance(key, str) else ITEM
            parts.append(self.tracer.holding(name, self.value(item, below, document)))
        return either(parts)

    def key(self, key: str, path: Path | None, document: Json) -> str:
        self.tracer.use(self.text(key, path, document))
        return ANY if "{{" in key or "$(" in key else key

    def text(self, text: str, path: Path | None = None, document: Json = None) -> Source:
        """Text that is one variable hands on that variable's value."""
        try:
            text = resolve_references(text, path or (), document)
        except PolicyError:
            return self.tracer.use(self.scope)
        if whole := VARIABLE.fullmatch(text):
            return self._variable(whole, path or ())
        self._fill(text, path or ())
        return COMPUTED

    def spelt_out(self, text: str) -> str | None:
        """The text with a number for each loop position, or None if another variable is in it."""
        filled = self._fill(text, ())
        return None if _UNKNOWN in filled else filled

    def search(self, expression: str, data: Source) -> Source:
        """A variable in an expression can turn it into any other."""
        return self._trace(self._fill(expression, ()), data)

    def _trace(self, expression: str, data: Source) -> Source:
        if self.literals_stay_text:
            expression = _LITERAL.sub(lambda literal: literal[0].replace(_UNKNOWN, ""), expression)
        if _UNKNOWN in expression:
            return self.tracer.use(data)
        try:
            return trace(expression, data, self.tracer, self.rewrite)
        except PolicyError:
            return self.tracer.use(data)

    def _variable(self, match: re.Match[str], path: Path) -> Source:
        expression = _expression_of(match)
        return self._trace(at_same_place(path) if expression == "@" else expression, self.scope)

    def _fill(self, text: str, path: Path) -> str:
        def value_of(match: re.Match[str]) -> str:
            if _expression_of(match) in self.positions:
                return "0"
            self.tracer.use(self.scope if _expands_again(match) else self._variable(match, path))
            return _UNKNOWN

        found = "{{" in text
        while found:
            text, count = VARIABLE.subn(value_of, text)
            found = count > 0
        return text

    def _with_entry(self, entry: ContextEntry) -> "Variables":
        source = COMPUTED
        if not (variable := entry.variable):
            self.use_all(entry.model_dump(exclude_defaults=True))
        elif variable.value is None:
            source = self.search(variable.jmes_path, self.scope)
        else:
            source = self.value(variable.value)
            source = self.search(variable.jmes_path, source) if variable.jmes_path else source
        source |= self.value(variable and variable.default)
        name, *keys = split_name(entry.name)
        for key in reversed(keys):
            source = self.tracer.holding(key, source)
        return self._with(name, source | self.tracer.child(self.scope, name) if keys else source)

    def _with(self, name: str, source: Source) -> "Variables":
        others = frozenset(piece for piece in self.scope if piece.inside[0] != name)
        scope = others | self.tracer.holding(name, source)
        return replace(self, scope=scope, positions=self.positions - {name})


def _expression_of(variable: re.Match[str]) -> str:
    return variable[1].removeprefix("-").strip()


def _expands_again(variable: re.Match[str]) -> bool:
    """A ConfigMap's data may hold variables of its own, and then nothing is known of what is read."""
    if variable[1].startswith("-"):
        return False
    try:
        return is_config(compile_expression(variable[1]).reads)
    except PolicyError:
        return True
