"""A template's Rego: its `violation` rule, on Gatekeeper's `input` and `data.inventory`."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Literal

from admission.base.errors import EvaluationError, PolicyError
from admission.cluster.door import Door
from admission.documents.schema import Spec
from admission.kube.read_paths import NOTHING, ReadPaths
from admission.kube.review import Review
from admission.languages import rego
from admission.languages.path_tracing import COMPUTED, Tracer, request_at
from admission.policies.gatekeeper.engines import Binding, Code
from admission.policies.gatekeeper.namespaces import namespace_object
from admission.policies.gatekeeper.providers import external_data
from admission.rule import PASS, Outcome, Status, Violation
from admission.values import Json, JsonObject, Path, dig

_NOW, _EXTERNAL = "time.now_ns", "external_data"
_NAMESPACE_FIELDS = ("namespaceObject", "_unstable")


class RegoSource(Spec):
    rego: str
    libs: tuple[str, ...] = ()
    version: Literal["", "v0", "v1"] = ""


def compile_rego(source: RegoSource, path: Path) -> Code:
    """`path` leads to the map that holds `rego` and `libs`."""
    modules = [rego.Module(source.rego, path=(*path, "rego"))]
    modules += (rego.Module(text, path=(*path, "libs", index)) for index, text in enumerate(source.libs))
    program = rego.compile_modules(
        modules, version=source.version or "v0", functions={_EXTERNAL: 1}, data_roots={"inventory"}
    )
    _check_libraries(program.packages[1:], path)
    # `violation[{...}] if {...}` builds an object, and Gatekeeper takes its keys.
    violations = program.rule(*program.packages[0], "violation", as_set=True)
    tracer = Tracer()
    given = tracer.holding("review", request_at()) | tracer.holding("parameters", COMPUTED)
    tracer.use(violations.trace(given, tracer))
    paths = tracer.paths()
    # A template that only spares deletions in some of its rules does not ask for the others to meet them.
    strings = frozenset(program.strings) - ({"DELETE"} if violations.only_rules_out("DELETE") else set())
    reads_namespace = not strings.isdisjoint(_NAMESPACE_FIELDS) or any(
        pattern[:1] == (field,) for pattern in paths.values | paths.present for field in _NAMESPACE_FIELDS
    )
    calls_host, reads_inventory = bool(program.calls & {_NOW, _EXTERNAL}), bool(program.data_paths)

    def check(binding: Binding, request: JsonObject, review: Review, door: Door) -> Outcome:
        if request.get("operation") == "DELETE":
            request = request | {"object": request.get("oldObject")}
        if reads_namespace and (namespace := namespace_object(review, door)):
            request = request | {"namespaceObject": namespace, "_unstable": {"namespace": namespace}}
        given = {"review": request, "parameters": binding.constraint["spec"].get("parameters", {})}
        host = _host_functions(binding, door) if calls_host else None
        if reads_inventory:
            with binding.inventory.opened(review, door) as inventory:
                found = violations(given, {"inventory": inventory}, door.deadline, host)
        else:
            found = violations(given, None, door.deadline, host)
        return PASS if not found or found is rego.UNDEFINED else _failure(found)

    return Code(
        check,
        paths,
        strings,
        data_paths=program.data_paths,
        data_fields=_data_fields(violations) if reads_inventory else NOTHING,
        calls_providers=_EXTERNAL in program.calls,
    )


def _data_fields(violations: rego.Rule) -> ReadPaths:
    tracer = Tracer()
    tracer.use(violations.trace(COMPUTED, tracer, data=request_at()))
    return tracer.paths()


def _check_libraries(packages: Sequence[tuple[str, ...]], path: Path) -> None:
    for index, package in enumerate(packages):
        if package[0] != "lib":
            cause = f"the package {'.'.join(package)} does not lie below lib"
            raise PolicyError(cause, fix=f"name it lib.{package[-1]}", path=(*path, "libs", index))


def _host_functions(binding: Binding, door: Door) -> dict[str, Callable[..., Json]]:
    return {
        _NOW: lambda: round(door.now().timestamp() * 1_000_000) * 1000,
        _EXTERNAL: partial(external_data, binding.providers, door),
    }


def _failure(found: Json) -> Outcome:
    messages: list[Json] = [dig(one, "msg") for one in found] if type(found) is list else [None]
    if any(type(message) is not str for message in messages):
        # Gatekeeper drops such a violation without a word, so that the template never refuses anything.
        raise EvaluationError('the template gave a violation that is not of the form {"msg": text}')
    return Outcome(Status.FAIL, tuple(map(Violation, messages)))
