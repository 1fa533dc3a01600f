"""Rego, in both syntaxes, compiled to Python functions.

    program = compile_modules([Module(text, ("rego",)), Module(lib, ("libs", 0))], version="v0")
    violation = program.rule(*program.packages[0], "violation")
    violation({"review": review}, {"inventory": inventory}, deadline, {"time.now_ns": now})

`compile_modules` raises PolicyError, with line and column. A built-in's error makes its expression
undefined. A conflict raises EvaluationError, a limit LimitExceeded, and whatever a `LazyObject` or a host
function raises passes through.

The stages are `tokens` and the parsers (text to `tree`), `documents` (which rules make which value),
`lowering` (names, and flat `steps`), `ordering` (safety), `joins` (indexes) and `emit` (Python's `ast`).
"""

from admission.languages.rego.program import Program, Rule, compile_modules
from admission.languages.rego.tree import Module
from admission.languages.rego.values import UNDEFINED, LazyObject

__all__ = ["UNDEFINED", "LazyObject", "Module", "Program", "Rule", "compile_modules"]
