"""`foreach`: the elements of a list, each with its own variables, context and preconditions."""

from collections.abc import Iterator
from dataclasses import replace

from admission.cluster.door import Door
from admission.languages.jmespath import NotFound
from admission.policies.kyverno.context import compile_context
from admission.policies.kyverno.scope import Layer, Scope
from admission.policies.kyverno.site import Site
from admission.policies.kyverno.spec import Loop
from admission.values import Json


class Foreach:
    """`site` is where the loop's body compiles."""

    __slots__ = ("_declare", "_element", "_index", "_list", "_preconditions", "_source", "site")

    def __init__(self, spec: Loop, site: Site) -> None:
        self._source = bare_list(spec.source)
        self._list = site.query(self._source, "list").render
        self._element, self._index = f"element{site.depth}", f"elementIndex{site.depth}"
        self._declare, self.site = compile_context(spec.context, replace(site, depth=site.depth + 1))
        written = spec.preconditions
        self._preconditions = self.site.conditions(written, "preconditions").holds if written else None

    def elements(self, scope: Scope, door: Door) -> list[Json]:
        """A value that is no list counts as a list of one."""
        found = self._list(scope, door)
        return found if type(found) is list else [found]

    def elements_if_set(self, scope: Scope, door: Door) -> list[Json]:
        """A path to a field that is not set gives none. A variable on the way that fails is an error."""
        try:
            return self.elements(scope, door)
        except NotFound as error:
            if error.expression != self._source and not self._is_filled_in(error.expression):
                raise
            return []

    def _is_filled_in(self, expression: str) -> bool:
        """Whether this is the list's own expression, with values in place of its variables."""
        head, braces, _ = self._source.partition("{{")
        return bool(braces) and expression.startswith(head) and expression not in self._source

    def enter(self, scope: Scope, door: Door, index: int, element: Json) -> Scope | None:
        """The element's scope, or None for a null and for one that the preconditions leave out."""
        if element is None:
            return None
        door.deadline.check()
        own = Layer({"element": element, "elementIndex": index, self._element: element, self._index: index})
        own.parent = scope
        inner = self._declare(own, door) if self._declare else own
        return inner if self._preconditions is None or self._preconditions(inner, door) else None

    def scopes(self, scope: Scope, door: Door, descending: bool = False) -> Iterator[Scope]:
        numbered = list(enumerate(self.elements(scope, door)))
        for index, element in reversed(numbered) if descending else numbered:
            if (inner := self.enter(scope, door, index, element)) is not None:
                yield inner


def bare_list(source: str) -> str:
    """The list is an expression already, so braces around the whole of it add nothing."""
    inner = source.strip().removeprefix("{{").removesuffix("}}")
    return inner if len(inner) == len(source.strip()) - 4 and "{{" not in inner else source
