"""A body as a flat list of steps, each of which does one thing with variables, constants and patterns."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import TypeAlias

from admission.languages.rego.builtins import Builtin
from admission.languages.rego.documents import Document
from admission.languages.rego.tree import Place
from admission.languages.rego.values import Value, rank


@dataclass(slots=True, eq=False)
class Variable:
    name: str = ""
    """The author's name for it. Empty for a value on its way from one step to another."""
    place: Place | None = None


@dataclass(slots=True, eq=False)
class Constant:
    value: Value


@dataclass(slots=True, eq=False)
class Composite:
    """An array, a set or an object, whose keys and values alternate in `items`."""

    kind: type
    items: "list[Term]"


@dataclass(slots=True, eq=False)
class Root:
    """`input`, or the part of `data` that no rule defines."""

    name: str


INPUT, DATA = Root("input"), Root("data")

Term: TypeAlias = Variable | Constant | Composite
Function: TypeAlias = Builtin | Document


@dataclass(slots=True, eq=False)
class Read:
    """Follows a path. A key with a variable that has no value yet makes it a loop."""

    result: Variable
    start: Term | Root | Document
    path: list[Term]
    may_loop: bool = True


@dataclass(slots=True, eq=False)
class Match:
    """Once the steps are ordered, `value` is the side whose variables all have values."""

    pattern: Term
    value: Term


@dataclass(slots=True, eq=False)
class Invoke:
    result: Variable
    function: Function
    args: list[Term]


@dataclass(slots=True, eq=False)
class Test:
    """Goes on unless the value is false."""

    value: Term


@dataclass(slots=True, eq=False)
class Collect:
    result: Variable
    kind: type
    head: list[Term]
    body: "list[Step]"


@dataclass(slots=True, eq=False)
class Negation:
    body: "list[Step]"
    is_scope: bool = False
    """Whether the body may have variables of its own."""


@dataclass(slots=True, eq=False)
class ForAll:
    key: Variable
    value: Variable
    domain: Term
    body: "list[Step]"


@dataclass(slots=True, eq=False)
class Replacement:
    target: tuple[str, ...] | Function
    """A path that begins with `input` or `data`, or a function."""
    value: Term | Function


@dataclass(slots=True, eq=False)
class With:
    replacements: list[Replacement]
    step: "Step"


Step: TypeAlias = Read | Match | Invoke | Test | Collect | Negation | ForAll | With


@dataclass(slots=True)
class Clause:
    """One way to a rule's value."""

    body: list[Step]
    keys: list[Term]
    """Where in the document the value goes."""
    value: Term


@dataclass(slots=True)
class Chain:
    """A definition with its `else` clauses, of which the first that has a solution counts."""

    place: Place
    clauses: list[Clause]
    is_member: bool


@dataclass(slots=True)
class Plan:
    """How the rules of one document are evaluated."""

    params: list[Variable]
    chains: list[Chain] = field(default_factory=list)
    default: Chain | None = None

    def only_hands_on_input(self) -> bool:
        """Whether each value that it gives is a part of the input, as it is."""
        return all(_is_input(clause) for chain in self.chains for clause in chain.clauses)

    def cannot_conflict(self) -> bool:
        """Whether every solution gives the same constant, as those of a plain condition do."""
        values = [clause.value for chain in self.chains for clause in chain.clauses]
        ranks = [rank(value.value) for value in values if isinstance(value, Constant)]
        return len(ranks) == len(values) and len(set(ranks)) <= 1


def _is_input(clause: Clause) -> bool:
    parts: set[object] = {INPUT}
    for step in clause.body:
        if isinstance(step, Read) and step.start in parts:
            parts.add(step.result)
        elif isinstance(step, Match) and step.value in parts:
            parts.add(step.pattern)
    return clause.value in parts


def variables(*terms: object) -> Iterator[Variable]:
    for term in terms:
        if isinstance(term, Variable):
            yield term
        elif isinstance(term, Composite):
            yield from variables(*term.items)


def mentioned(steps: Iterable[Step], in_scopes: bool = True) -> Iterator[Variable]:
    """Every variable of these steps, with or without those in comprehensions and the like."""
    for step in steps:
        match step:
            case Read():
                yield from variables(step.start, *step.path, step.result)
            case Match():
                yield from variables(step.value, step.pattern)
            case Invoke():
                yield from variables(*step.args, step.result)
            case Test():
                yield from variables(step.value)
            case With():
                yield from variables(*(replacement.value for replacement in step.replacements))
                yield from mentioned([step.step], in_scopes)
            case Negation() if in_scopes or not step.is_scope:
                yield from mentioned(step.body, in_scopes)
            case Collect():
                if in_scopes:
                    yield from mentioned(step.body)
                    yield from variables(*step.head)
                yield step.result
            case ForAll():
                yield from variables(step.domain)
                if in_scopes:
                    yield from mentioned(step.body)
