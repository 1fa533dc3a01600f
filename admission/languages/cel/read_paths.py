"""Which parts of its variables an expression reads, and which it only hands on."""

from collections.abc import Mapping

from admission.kube.read_paths import ANY, ITEM
from admission.languages.cel import tree
from admission.languages.cel.environment import Program
from admission.languages.cel.resolved import Has, Invoke, Local, Macro, Variable
from admission.languages.cel.tree import Node
from admission.languages.path_tracing import COMPUTED, EMPTY, Computed, Piece, Source, Tracer, either, literal

_HANDING_ON = ("dyn", "value", "optional.of")
_GLANCING = ("size", "type")


def trace(program: Program, variables: Mapping[str, Source], tracer: Tracer) -> Source:
    """Where the result comes from. A variable that is not listed holds nothing of the request."""
    return _Walk(variables, tracer).node(program.tree)


class _Walk:
    """An optional is traced as the value that it holds."""

    def __init__(self, variables: Mapping[str, Source], tracer: Tracer) -> None:
        self.variables = variables
        self.tracer = tracer
        self.locals: dict[int, Source] = {}

    def node(self, node: Node) -> Source:
        tracer = self.tracer
        match node:
            case tree.Literal():
                return literal(node.value)
            case Variable():
                return self.variables.get(node.name, COMPUTED)
            case Local():
                return self.locals[node.number]
            case tree.Select():
                return tracer.child(self.node(node.operand), node.field)
            case tree.Index():
                return tracer.child(self.node(node.operand), self.key(node.index))
            case Has():
                tracer.child(self.node(node.operand), node.field)
                return COMPUTED
            case tree.ListOf() | tree.MapOf() | tree.StructOf():
                entries = ((self.key(e.key) if e.key else ITEM, self.node(e.value)) for e in node.entries)
                return either(tracer.holding(key, value) for key, value in entries) or EMPTY
            case tree.Operator():
                return self.operator(node)
            case Macro():
                return self.macro(node)
            case Invoke() if node.overloads[0].name in _HANDING_ON:
                return self.node(node.args[0])
            case Invoke() if node.overloads[0].name in _GLANCING:
                return tracer.glance(self.node(node.args[0]))
        assert isinstance(node, Invoke)
        return tracer.use(*map(self.node, node.args))

    def key(self, node: Node) -> str:
        if isinstance(node, tree.Literal) and type(node.value) is str:
            return node.value
        self.tracer.use(self.node(node))
        return ANY

    def operator(self, node: tree.Operator) -> Source:
        tracer = self.tracer
        if node.symbol == "in":
            wanted, among = node.operands
            collection, key = self.node(among), self.key(wanted)
            tracer.child(collection, key)
            return (tracer.use if key == ANY else tracer.glance)(tracer.items(collection))
        parts = [self.node(operand) for operand in node.operands]
        if node.symbol == "?:":
            tracer.use(parts[0])
            return either(parts[1:])
        if node.symbol == "+":
            return self.added(*parts)
        if node.symbol in ("==", "!=") and any(map(_is_plain_literal, node.operands)):
            return tracer.glance(either(parts))
        return tracer.use(*parts)

    def added(self, left: Source, right: Source) -> Source:
        """Lists hand on their items. Of text, only the left side's beginning stays known."""
        self.tracer.glance(left | right)
        begun = [Piece((), Computed(text)) for piece in left if (text := _beginning(piece))]
        if len(begun) == len(left) > 0:
            self.tracer.use(right)
            return frozenset(begun)
        return either(COMPUTED if _beginning(piece) else frozenset({piece}) for piece in left | right)

    def macro(self, node: Macro) -> Source:
        tracer, target = self.tracer, self.node(node.target)
        if node.name in ("or", "orValue"):
            return target | self.node(node.args[0])
        if node.name == "hasValue":
            return COMPUTED
        if node.name in ("bind", "optMap", "optFlatMap"):
            self.locals[node.locals[0]] = target
            return self.node(node.args[0])
        # One variable runs over a list's items or a map's keys. Of two, the second runs over the values.
        tracer.glance(target)
        item = tracer.items(target) if len(node.locals) == 1 else tracer.child(target, ANY)
        if len(node.locals) == 1 and any(inside[:1] not in ((), (ITEM,)) for inside, _ in target):
            item |= COMPUTED
        self.locals |= dict.fromkeys(node.locals, COMPUTED) | {node.locals[-1]: item}
        *tests, last = map(self.node, node.args)
        tracer.use(*tests)
        match node.name:
            case "map" | "transformList":
                return tracer.holding(ITEM, last)
            case "transformMap":
                return tracer.holding(ANY, last)
            case "transformMapEntry":
                return last
        tracer.use(last)
        return tracer.holding(ITEM, item) if node.name in ("filter", "sortBy") else COMPUTED


def _is_plain_literal(node: Node) -> bool:
    """Comparing with one, or with an empty list or map, looks no deeper than the keys."""
    return isinstance(node, tree.Literal) or (isinstance(node, tree.ListOf | tree.MapOf) and not node.entries)


def _beginning(piece: Piece) -> str:
    return piece.origin.beginning if isinstance(piece.origin, Computed) and not piece.inside else ""
