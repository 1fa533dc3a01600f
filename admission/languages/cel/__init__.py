"""The Common Expression Language, compiled to Python functions.

    environment = KUBERNETES.extend(variables=["object"], fields={"variables": ["limit"]})
    program = environment.compile("object.spec.replicas <= variables.limit")
    program({"object": deployment, "variables": LazyMap(["limit"], compute)}, deadline)

`compile` raises PolicyError, with line and column. A program raises EvaluationError, or an Abort
such as LimitExceeded. JSON values go in as they are; `to_json` turns a result back into one.

STANDARD holds the language, cel-go's extensions and Kubernetes' libraries. KUBERNETES differs only
in `format`, of which the apiserver runs an older edition. A host adds functions with a `Library`,
and its own types by deriving from `Opaque`.

The stages are `grammar` (text to `tree`), `checks` (names and macros) and `emit` (Python's `ast`).
To rewrite an expression, `parse` it, pass it through `tree.rewrite` and give `compile` both.
"""

from admission.languages.cel import tree
from admission.languages.cel.checks import UNKNOWN, CallSite
from admission.languages.cel.environment import Environment, Program
from admission.languages.cel.grammar import parse
from admission.languages.cel.libraries import KUBERNETES, STANDARD
from admission.languages.cel.library import Cost, Library
from admission.languages.cel.meter import Meter
from admission.languages.cel.objects import (
    ABSENT,
    NONE,
    Duration,
    LazyMap,
    Opaque,
    Optional,
    Record,
    Struct,
    Timestamp,
    Type,
    Uint,
    type_name,
)
from admission.languages.cel.runtime import to_json

__all__ = [
    "ABSENT", "KUBERNETES", "NONE", "STANDARD", "UNKNOWN", "CallSite", "Cost", "Duration", "Environment",
    "LazyMap", "Library", "Meter", "Opaque", "Optional", "Program", "Record", "Struct", "Timestamp", "Type",
    "Uint", "parse", "to_json", "tree", "type_name",
]  # fmt: skip
