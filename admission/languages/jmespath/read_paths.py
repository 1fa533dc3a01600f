"""Which parts of its input an expression reads, and which it only hands on."""

from admission.kube.read_paths import ANY, ITEM
from admission.languages.jmespath.compiler import CHAINS, leading_keys, parsed, rewritten_keys, steps_of
from admission.languages.jmespath.runtime import Rewrite
from admission.languages.jmespath.syntax import Node
from admission.languages.path_tracing import COMPUTED, Source, Tracer, either

_GLANCING = ("length", "keys", "type")


def trace(text: str, data: Source, tracer: Tracer, rewrite: Rewrite | None = None) -> Source:
    """Where the result comes from. Raises PolicyError. `rewrite` is as for `compile_expression`."""
    return _Walk(tracer).node(parsed(text), data, rewrite)


class _Walk:
    """`rewrite` is passed on only while the current value is the root."""

    def __init__(self, tracer: Tracer) -> None:
        self.tracer = tracer

    def node(self, node: Node, data: Source, rewrite: Rewrite | None = None) -> Source:
        tracer, children = self.tracer, node["children"]
        if node["type"] in CHAINS:
            return self.chain(list(steps_of(node)), data, rewrite)
        match node["type"]:
            case "literal":
                return COMPUTED
            case "index":
                return tracer.items(data)
            case "slice":
                return tracer.holding(ITEM, tracer.items(data))
            case "pipe":
                return self.node(children[1], self.node(children[0], data, rewrite))
            case "projection" | "value_projection" | "filter_projection":
                key = ANY if node["type"] == "value_projection" else ITEM
                item = tracer.child(self.node(children[0], data, rewrite), key)
                for condition in children[2:]:
                    tracer.glance(self.node(condition, item))
                return tracer.holding(ITEM, self.node(children[1], item))
            case "multi_select_dict":
                return either(
                    tracer.holding(pair["value"], self.node(pair["children"][0], data, rewrite))
                    for pair in children
                )
        # What an `&expression` reads lies in another argument, which is read whole.
        parts = [self.node(child, data, rewrite) for child in children if child["type"] != "expref"]
        return self.combined(node, parts)

    def combined(self, node: Node, parts: list[Source]) -> Source:
        tracer, name = self.tracer, node.get("value")
        match node["type"]:
            case "or_expression" | "and_expression":
                tracer.glance(parts[0])
                return either(parts)
            case "not_expression":
                return tracer.glance(parts[0])
            case "comparator" if any(map(_is_plain_literal, node["children"])):
                return tracer.glance(either(parts))
            case "flatten":
                item = tracer.items(parts[0])
                return tracer.holding(ITEM, item | tracer.items(item))
            case "multi_select_list":
                return tracer.holding(ITEM, either(parts))
            case "function_expression" if name in _GLANCING:
                return tracer.glance(either(parts))
            case "function_expression" if name == "not_null":
                return either(parts)
            case "function_expression" if name == "values":
                return tracer.holding(ITEM, tracer.child(either(parts), ANY))
        return tracer.use(*parts)

    def chain(self, steps: list[Node], data: Source, rewrite: Rewrite | None) -> Source:
        if leading := len(leading_keys(steps)):
            data, rewrite = self.tracer.child(data, *rewritten_keys(steps, rewrite)), None
        for step in steps[leading:]:
            is_key = step["type"] == "field"
            data = self.tracer.child(data, step["value"]) if is_key else self.node(step, data, rewrite)
            rewrite = None
        return data


def _is_plain_literal(node: Node) -> bool:
    """Comparing with one, or with an empty list or map, looks no deeper than the keys."""
    return node["type"] == "literal" and not (node["value"] and type(node["value"]) in (dict, list))
