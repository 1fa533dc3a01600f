"""From a parse tree to one callable."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise, takewhile
from math import inf
from types import SimpleNamespace
from typing import cast

from admission.base.caching import cache_short
from admission.base.errors import EvaluationError, LimitExceeded, suggest
from admission.base.limits import ITEM_BYTES, MAP_BYTES, Deadline, Memory
from admission.languages.jmespath import nodes
from admission.languages.jmespath.functions import FUNCTIONS
from admission.languages.jmespath.runtime import (
    CallFailed,
    Evaluator,
    FieldPath,
    Quoted,
    Reader,
    Rewrite,
    Surroundings,
)
from admission.languages.jmespath.syntax import MAX_EXPRESSION_DEPTH, Node, mistake, parse, too_deep
from admission.values import Json

CHAINS = ("field", "subexpression", "index_expression", "identity", "current")
_BUILT_BYTES = {"multi_select_dict": MAP_BYTES} | dict.fromkeys(
    ("multi_select_list", "slice", "projection", "value_projection", "filter_projection"), ITEM_BYTES
)


@dataclass(frozen=True, slots=True)
class Expression(Reader):
    """`search(root, door)` gives the result, or raises EvaluationError or Abort.

    The root may be a dict whose `__missing__` loads a name or raises KeyError.
    """

    source: str
    search: Evaluator
    reads: frozenset[FieldPath]


def compile_expression(source: str, rewrite: Rewrite | None = None) -> Expression:
    """Raises PolicyError. `rewrite` may replace each run of keys that starts at the root."""
    compiler = _Compiler(source, rewrite)
    body = compiler.compile(parsed(source), at_root=True, strict=True)

    def search(root: Json, door: Surroundings) -> Json:
        try:
            return body(root, door)
        except CallFailed as error:
            raise EvaluationError(f"in `{source[:200]}`, {error}") from None

    return Expression(source, search if compiler.calls else body, frozenset(compiler.reads))


parsed = cache_short(maxsize=1024)(parse)


def steps_of(node: Node) -> Iterator[Node]:
    pending = [node]
    while pending:
        step = pending.pop()
        if step["type"] == "field" or step["type"] not in CHAINS:
            yield step
        else:
            pending += reversed(step["children"])


def leading_keys(steps: list[Node]) -> FieldPath:
    return tuple(step["value"] for step in takewhile(lambda step: step["type"] == "field", steps))


def rewritten_keys(steps: list[Node], rewrite: Rewrite | None) -> FieldPath:
    keys = leading_keys(steps)
    if not (rewrite and keys):
        return keys
    marked = tuple(Quoted(key) if step.get("quoted") else key for key, step in zip(keys, steps, strict=False))
    return tuple(map(str, rewrite(marked)))


def _plain_path(node: Node) -> FieldPath:
    """The keys of a node that is nothing but keys; otherwise empty."""
    steps = list(steps_of(node))
    keys = leading_keys(steps)
    return keys if len(keys) == len(steps) else ()


def _are_apart(paths: list[FieldPath], at_root: bool) -> bool:
    """Whether these paths select separate parts of one value. Two names at the root may share parts."""
    if not all(paths) or (at_root and len({path[0] for path in paths}) > 1):
        return False
    return all(second[: len(first)] != first for first, second in pairwise(sorted(paths)))


def _for_constants(source: str) -> Memory:
    """A constant lives as long as its release, so one that outgrows its text is left to each review."""
    return Memory(1024 + 16 * len(source))


class _Compiler:
    def __init__(self, source: str, rewrite: Rewrite | None) -> None:
        self.source = source
        self.rewrite = rewrite
        self.reads: set[FieldPath] = set()
        self.constants: dict[Evaluator, Json] = {}
        self.calls = 0
        self.growth = 0  # counts the parts whose result can be larger than their input
        self.depth = 0
        self.built = 0  # the bytes of its parts' small lists and maps, which do not count themselves
        self.folding = cast(
            Surroundings, SimpleNamespace(deadline=Deadline(inf, memory=_for_constants(source)))
        )

    def compile(self, node: Node, at_root: bool = False, strict: bool = False) -> Evaluator:
        self.depth += 1
        if self.depth > MAX_EXPRESSION_DEPTH:
            raise too_deep(self.source)
        compiled = self.chain(node, at_root, strict) if node["type"] in CHAINS else self.node(node, at_root)
        self.depth -= 1
        return compiled

    def node(self, node: Node, at_root: bool) -> Evaluator:
        children = node["children"]
        self.built += _BUILT_BYTES.get(node["type"], 0)
        match node["type"]:
            case "literal":
                return self.constant(node["value"])
            case "index":
                return nodes.index(node["value"])
            case "slice":
                if children[2] == 0:
                    raise mistake(self.source, 0, "a slice has a step of 0")
                return nodes.sliced(slice(*children))
            case "pipe":
                return nodes.pipe(self.compile(children[0], at_root), self.compile(children[1]))
            case "or_expression":
                left, right = (self.compile(child, at_root) for child in children)
                if right in self.constants:
                    return nodes.with_default(left, self.constants[right])
                return nodes.either(left, right)
            case "and_expression":
                return nodes.both(self.compile(children[0], at_root), self.compile(children[1], at_root))
            case "not_expression":
                return nodes.negation(self.compile(children[0], at_root))
            case "comparator":
                left, right = (self.compile(child, at_root) for child in children)
                if node["value"] in ("eq", "ne") and type(text := self.constants.get(right)) is str:
                    return nodes.equals_text(left, text, node["value"] == "eq")
                return nodes.comparison(node["value"], left, right)
            case "flatten":
                return nodes.flatten(self.forgiving(children[0], at_root))
            case "projection" if [child["type"] for child in children] == ["flatten", "identity"]:
                return nodes.flatten_without_nulls(self.forgiving(children[0]["children"][0], at_root))
            case "projection":
                return self.project(self.compile(children[0], at_root), children[1])
            case "value_projection":
                return self.project(nodes.map_values(self.forgiving(children[0], at_root)), children[1])
            case "filter_projection":
                kept = nodes.filtered(self.forgiving(children[0], at_root), self.compile(children[2]))
                return self.project(kept, children[1])
            case "multi_select_list":
                return self.select(children, at_root)
            case "multi_select_dict":
                self.growth += 1
                values = self.select([pair["children"][0] for pair in children], at_root)
                return nodes.select_map([pair["value"] for pair in children], values)
            case "function_expression":
                return self.call(node, at_root)
        cause = "`&` belongs only before the expression that sort_by, min_by, max_by or map applies"
        raise mistake(self.source, self.source.find("&"), cause, "write `&&` for a logical and")

    def constant(self, value: Json) -> Evaluator:
        compiled = nodes.constant(value)
        self.constants[compiled] = value
        self.growth += 1
        return compiled

    def chain(self, node: Node, at_root: bool, strict: bool) -> Evaluator:
        steps = list(steps_of(node))
        keys = leading_keys(steps)
        rest = steps[len(keys) :]
        if at_root and (keys or not rest):
            keys = rewritten_keys(steps, self.rewrite)
            self.reads.add(keys)
        strict_source = self.source if strict else None
        if not rest:
            return nodes.fields(keys, strict_source) if keys else nodes.current
        compiled: list[str | Evaluator] = list(keys)
        for step in rest:
            is_key = step["type"] == "field"
            compiled.append(step["value"] if is_key else self.compile(step, at_root and not compiled))
        return nodes.chain(compiled, strict_source)

    def forgiving(self, node: Node, at_root: bool) -> Evaluator:
        """Go's `[]`, `[?...]` and `.*` give null when a function on their left fails.

        Here they do so only for a field that is not set, so that text that cannot be parsed is no empty list.
        """
        calls_before = self.calls
        compiled = self.compile(node, at_root)
        return nodes.null_if_unset(compiled) if self.calls > calls_before else compiled

    def project(self, items: Evaluator, each: Node) -> Evaluator:
        if keys := _plain_path(each):
            return nodes.key_projection(items, keys)
        growth_before, built_before = self.growth, self.built
        compiled = self.compile(each)
        item_bytes = 8 + self.built - built_before
        return nodes.projection(items, compiled, self.growth > growth_before, item_bytes)

    def select(self, parts: list[Node], at_root: bool) -> Evaluator:
        paths = [_plain_path(part) for part in parts]
        apart = _are_apart(paths, at_root)
        self.growth += not apart
        self.built += 8 * len(parts)
        if apart and not at_root and all(len(path) == 1 for path in paths):
            return nodes.select_keys([path[0] for path in paths])
        return nodes.select_list([self.compile(part, at_root) for part in parts], may_grow=not apart)

    def call(self, node: Node, at_root: bool) -> Evaluator:
        name, position, children = node["value"], node["position"], node["children"]
        function = FUNCTIONS.get(name)
        if function is None:
            raise mistake(self.source, position, f"there is no function {name!r}", suggest(name, FUNCTIONS))
        if problem := function.count_problem(len(children)):
            raise mistake(self.source, position, problem)
        arguments = [
            self.applied(child, name, position) if place == function.applies else self.compile(child, at_root)
            for place, child in enumerate(children)
        ]
        if function.check_first and type(first := self.constants.get(arguments[0])) is str:
            try:
                function.check_first(first)
            except ValueError as error:
                raise mistake(self.source, position, str(error)) from None
        compiled = function.bind(arguments)
        if not function.uses_door and all(argument in self.constants for argument in arguments):
            # A call that fails is kept, as the expression may never reach it.
            with suppress(CallFailed, LimitExceeded):
                return self.constant(compiled(None, self.folding))
        self.calls += 1
        self.growth += len(arguments) > 1 or function.uses_door
        return compiled

    def applied(self, node: Node, name: str, position: int) -> Evaluator:
        if node["type"] != "expref":
            raise mistake(self.source, position, f"{name} needs an expression to apply", "put `&` before it")
        return nodes.constant(self.compile(node["children"][0]))
