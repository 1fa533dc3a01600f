"""Modules in, callable rules out."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from types import MappingProxyType
from typing import Any, Literal

from admission.base.errors import LimitExceeded, suggest
from admission.base.limits import Deadline
from admission.languages.path_tracing import COMPUTED, Source, Tracer
from admission.languages.rego import read_paths
from admission.languages.rego.builtins import host_function
from admission.languages.rego.documents import Document, Shape, arrange
from admission.languages.rego.emit import emit
from admission.languages.rego.meter import Meter, running
from admission.languages.rego.module_parser import parse
from admission.languages.rego.names import Globals
from admission.languages.rego.planning import plan_all
from admission.languages.rego.printing import to_json
from admission.languages.rego.runtime import Context, Host
from admission.languages.rego.steps import DATA, INPUT
from admission.languages.rego.tree import Call, Module, Package, Scalar
from admission.languages.rego.values import UNDEFINED, sorted_entries
from admission.values import Json

_NOTHING: Mapping[str, Any] = MappingProxyType({})


def compile_modules(
    modules: Sequence[Module],
    *,
    version: Literal["v0", "v1"],
    functions: Mapping[str, int] = _NOTHING,
    data_roots: Collection[str] | None = None,
) -> "Program":
    """Raises PolicyError.

    `functions` are the host's own built-ins, each with its number of arguments. With `data_roots`, a
    module may read only those keys of `data`, and the packages.
    """
    packages = [parse(module, version == "v1") for module in modules]
    rule_names: dict[tuple[str, ...], set[str]] = {}
    for package in packages:
        rule_names.setdefault(package.name, set()).update(one.name for one in package.definitions)
    host_functions = {name: host_function(name, arity) for name, arity in functions.items()}
    return Program(packages, Globals(arrange(packages), host_functions, data_roots, rule_names))


class Program:
    """Compiled modules.

    packages    the name of each module's package
    strings     every string that is written in them, and how often
    calls       the names of the built-ins and host functions that they call
    data_paths  what they read of `data`, beside rules, with `*` for a key that is not a constant
    """

    def __init__(self, packages: list[Package], shared: Globals) -> None:
        self._root, self._place = shared.root, packages[0].place
        self.plans = plan_all(shared)
        self.replaced = shared.replaced
        self.code = emit(self.plans, self.replaced)
        self.packages = tuple(package.name for package in packages)
        self.strings = sum((package.strings for package in packages), Counter[str]())
        self.calls = frozenset(shared.calls)
        self.data_paths = frozenset(shared.data_paths)

    def rule(self, *path: str, as_set: bool = False) -> "Rule":
        """The rule at this path below `data`. Raises PolicyError if there is none.

        With `as_set`, an object gives the keys for which `rule[key]` holds, as a set gives its members.
        """
        document = self._root.find(path)
        if document is None:
            home = self._root.find(path[:-1])
            near = suggest(path[-1], map(str, home.children if home else ()))
            fix = f"rename {near.split()[-1][:-1]}" if near.endswith("?") else "add it"
            raise self._place.mistake(f"the package has no rule {path[-1]!r}", fix)
        if document.shape is Shape.FUNCTION:
            place = document.entries[0].definition.place
            raise place.mistake(f"{path[-1]!r} is a function", "make it a rule without arguments")
        return Rule(self, document, as_set)


class Rule:
    """Call it from any thread."""

    __slots__ = ("_as_set", "_document", "_program")

    def __init__(self, program: Program, document: Document, as_set: bool) -> None:
        self._as_set = as_set
        self._program = program
        self._document = document

    def __call__(
        self, input: Json, data: Json = None, deadline: Deadline | None = None, host: Host | None = None
    ) -> Json:
        """Its value as plain JSON, or UNDEFINED. Raises EvaluationError, or an Abort."""
        meter = Meter(deadline or Deadline())
        token = running.set(meter)
        try:
            context = Context(self._program.code, input, data or {}, host or _NOTHING, meter)
            value = context.value(self._document)
            if self._as_set and type(value) is dict:
                value = [key for key, item in sorted_entries(value) if item is not False]
            result = value if value is UNDEFINED else to_json(value)
            meter.refuel()
        except RecursionError:
            raise LimitExceeded("values or calls went past the limit on nesting") from None
        finally:
            running.reset(token)
        return result

    def only_rules_out(self, text: str) -> bool:
        """Whether the modules write this string only in `x != text`, as a line of this rule's own bodies."""
        lines = (
            line.content for entry in self._document.entries for line in entry.definition.branches[0].body
        )
        operands = (
            arg for one in lines if isinstance(one, Call) and one.name == ("neq",) for arg in one.args
        )
        found = {one.place for one in operands if isinstance(one, Scalar) and one.value == text}
        return len(found) == self._program.strings[text]

    def trace(self, input: Source, tracer: Tracer, data: Source = COMPUTED) -> Source:
        """Where its value comes from."""
        program = self._program
        roots = {INPUT: input, DATA: data}
        return read_paths.trace(self._document, program.plans, program.replaced, roots, tracer)
