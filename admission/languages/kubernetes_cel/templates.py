"""An expression about a Pod, rewritten to be about a controller's pod template."""

from collections.abc import Iterator
from dataclasses import replace

from admission.languages.cel import tree
from admission.languages.cel.tree import Node

_OBJECTS = ("object", "oldObject")
# A template has neither, and its pods get both from the controller.
_CONTROLLERS_OWN = ("name", "namespace")
_BINDING_MACROS = frozenset(
    {"all", "exists", "exists_one", "existsOne", "filter", "map", "sortBy", "bind", "optMap", "optFlatMap"}
    | {"transformList", "transformMap", "transformMapEntry"}
)


def into_template(root: Node, template_path: tuple[str, ...]) -> Node:
    """`object.spec` becomes `object.spec.template.spec`, and so on for `metadata` and `oldObject`."""
    shadowed = set(_shadowed(root, frozenset()))
    moved_metadata: list[tuple[Node, Node]] = []

    def change(node: Node) -> Node:
        if not isinstance(node, tree.Select | tree.Index):
            return node
        operand, key = node.operand, _key(node)
        if key in _CONTROLLERS_OWN:
            written = next((before for before, after in moved_metadata if after is operand), operand)
            return replace(node, operand=written)
        is_object = type(operand) is tree.Ident and operand.name.lstrip(".") in _OBJECTS
        if key not in ("spec", "metadata") or not is_object or operand.offset in shadowed:
            return node
        for field in template_path:
            operand = tree.Select(node.offset, operand, field, node.optional)
        moved = replace(node, operand=operand)
        if key == "metadata":
            moved_metadata.append((node, moved))
        return moved

    return tree.rewrite(root, change)


def _key(node: tree.Select | tree.Index) -> object:
    if isinstance(node, tree.Select):
        return node.field
    return node.index.value if type(node.index) is tree.Literal else None


def _shadowed(node: Node, bound: frozenset[str]) -> Iterator[int]:
    """The offsets of the names that stand for a macro's variable."""
    if type(node) is tree.Ident and node.name in bound:
        yield node.offset
    outside: tuple[Node | None, ...] = ()
    names: set[str] = set()
    if type(node) is tree.Call and node.function in _BINDING_MACROS:
        is_bind = node.function == "bind"
        outside = (node.target, *(node.args[1:2] if is_bind else ()))
        names = {arg.name for arg in node.args[: 1 if is_bind else -1] if type(arg) is tree.Ident}
    for child in tree.children(node):
        yield from _shadowed(child, bound if any(child is each for each in outside) else bound | names)
