"""Which paths of a request the expressions of one rule read, and which its mutations write."""

from collections.abc import Callable, Iterable, Mapping

from admission.kube.read_paths import Pattern, ReadPaths
from admission.languages.cel import Program
from admission.languages.cel.read_paths import trace
from admission.languages.json_patch_paths import trace_place
from admission.languages.path_tracing import EMPTY, Computed, Source, Tracer, either, request_at
from admission.values import unescape_key

TraceMutation = Callable[[Tracer, Source, Pattern], None]
"""Given the source of a mutation's result, and where the pod template is."""

_OF_THE_REQUEST = {
    "object": request_at("object"),
    "oldObject": request_at("oldObject"),
    "request": request_at(),
}


def expression_paths(
    variables: Mapping[str, Program],
    programs: Iterable[Program],
    mutations: Mapping[Program, TraceMutation],
    template_path: Pattern,
) -> ReadPaths:
    """`programs` holds them all, in the order in which they were compiled."""
    tracer, names = Tracer(), {program: name for name, program in variables.items()}
    sources = {**_OF_THE_REQUEST, "variables": EMPTY}
    for program in programs:
        result = trace(program, sources, tracer)
        if "authorizer" in program.variables:
            tracer.use(request_at("userInfo"))
        if program in names:
            sources["variables"] |= tracer.holding(names[program], result)
            continue
        tracer.use(result)
        if program in mutations:
            mutations[program](tracer, result, template_path)
    return tracer.paths()


def trace_configuration(tracer: Tracer, result: Source, template_path: Pattern) -> None:
    tracer.write(either(request_at("object", *template_path, *piece.inside) for piece in result - EMPTY))


def trace_json_patch(tracer: Tracer, result: Source, template_path: Pattern) -> None:
    entry = tracer.items(result)
    tests = any(
        not isinstance(op, Computed) or "test".startswith(op.beginning) for _, op in tracer.child(entry, "op")
    )
    for field in ("path", "from"):
        for _, text in tracer.child(entry, field):
            for pointer in _pointers(text if isinstance(text, Computed) else Computed(), template_path):
                trace_place(tracer, pointer, is_read=tests or field == "from")


def _pointers(text: Computed, base: Pattern) -> list[Pattern]:
    """Of a pointer that is computed, the keys that are spelt out whole."""
    pointer = tuple(map(unescape_key, text.beginning.split("/")[1 : None if text.is_whole else -1]))
    if pointer[: len(base)] == base:
        return [pointer]
    may_lead_in = not text.is_whole and base[: len(pointer)] == pointer
    return [base] if may_lead_in else [(*base, *pointer)]
