"""JMESPath as Kyverno speaks it, compiled once to Python callables.

    expression = compile_expression("request.object.spec.containers[].image")
    images = expression.search(scope, door)

Results share structure with the input and with the expression's literals: never change them in place.
"""

from admission.languages.jmespath.compiler import Expression, compile_expression
from admission.languages.jmespath.runtime import Evaluator, FieldPath, NotFound, Quoted, Rewrite, Surroundings

__all__ = [
    "Evaluator",
    "Expression",
    "FieldPath",
    "NotFound",
    "Quoted",
    "Rewrite",
    "Surroundings",
    "compile_expression",
]
