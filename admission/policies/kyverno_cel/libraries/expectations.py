"""Which unusual answers a policy shows that it can deal with.

Kyverno hands a policy an error status or a missing entry as a value. One that never looks would take that
for data, and might pass, so for such a policy it is a failed lookup.
"""

from collections.abc import Iterable
from dataclasses import dataclass

from admission.languages.cel import Program, parse, tree
from admission.languages.kubernetes_cel.activation import Activation

EXPECTATIONS = "<expectations>"
"""Their key in an activation, which no expression can name."""

_ASKING = frozenset({"http.Get", "http.Post", "http.Put", "http.Client", "globalContext.Get"})


@dataclass(frozen=True, slots=True)
class Expectations:
    status: bool = False
    """Whether it reads a field named `statusCode`."""
    body: bool = False
    """Whether it reads one named `body`."""
    nulls: bool = False
    """Whether it compares something with null."""


def expectations_in(programs: Iterable[Program]) -> dict[str, Expectations]:
    """To add to an activation. Empty for expressions that ask nothing."""
    programs = list(programs)
    if not any(call.function in _ASKING for program in programs for call in program.calls):
        return {}
    nodes = [node for program in programs for node in tree.walk(parse(program.source))]
    names = {node.field for node in nodes if isinstance(node, tree.Select)}
    names.update(node.value for node in nodes if isinstance(node, tree.Literal))
    return {EXPECTATIONS: Expectations("statusCode" in names, "body" in names, any(map(_tests_null, nodes)))}


def expectations_of(activation: Activation) -> Expectations:
    found: Expectations = activation.get(EXPECTATIONS) or Expectations()
    return found


def _tests_null(node: tree.Node) -> bool:
    """Published policies test `object` and `oldObject` for null, which says nothing about a lookup."""
    if not isinstance(node, tree.Operator) or node.symbol not in ("==", "!="):
        return False
    roots = {(tree.dotted_name(one) or "").partition(".")[0] for one in node.operands}
    has_null = any(isinstance(one, tree.Literal) and one.value is None for one in node.operands)
    return has_null and roots.isdisjoint(("object", "oldObject", "request", "namespaceObject"))
