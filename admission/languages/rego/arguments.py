"""Checks the types of a built-in's arguments that are written out.

A wrong one would leave the call undefined for ever, and so switch its rule off in silence.
"""

from collections.abc import Sequence

from admission.languages.rego.builtins import Builtin
from admission.languages.rego.steps import Composite, Constant, Term
from admission.languages.rego.tree import Node
from admission.languages.rego.values import TYPE_NAMES


def check_arguments(function: Builtin, nodes: Sequence[Node], args: list[Term]) -> None:
    for node, arg, accepted in zip(nodes, args, function.types, strict=True):
        if not isinstance(arg, Constant | Composite):
            continue
        kind = type(arg.value) if isinstance(arg, Constant) else arg.kind
        if kind not in accepted:
            wanted = " or ".join(sorted({TYPE_NAMES[one] for one in accepted}))
            raise node.place.mistake(
                f"{function.name} takes no {TYPE_NAMES[kind]} here", f"give it a value of type {wanted}"
            )
