"""A template's code for the engine K8sNativeValidation: CEL, as in a ValidatingAdmissionPolicy."""

import re

from pydantic import Field

from admission.base.errors import Invalid, PolicyError
from admission.cluster.door import Door
from admission.documents.schema import Spec
from admission.kube.review import Review
from admission.languages.kubernetes_cel.activation import activate
from admission.languages.kubernetes_cel.compiler import WITH_PARAMS, Compiler
from admission.languages.kubernetes_cel.conditions import guard
from admission.languages.kubernetes_cel.spec import NamedExpression, Validation
from admission.languages.kubernetes_cel.validations import Style, compile_validations
from admission.policies.gatekeeper.engines import Binding, Code
from admission.policies.gatekeeper.namespaces import namespace_object
from admission.rule import FailurePolicy, Outcome
from admission.values import JsonObject, Path

_GIVEN = {
    "params": "has(params.spec.parameters) ? params.spec.parameters : null",
    "anyObject": 'request.operation == "DELETE" ? oldObject : object',
}
_OPERATION = re.compile(r"""["'](DELETE|CONNECT)["']""")


class CelSource(Spec):
    validations: tuple[Validation, ...] = ()
    variables: tuple[NamedExpression, ...] = ()
    match_conditions: tuple[NamedExpression, ...] = Field((), max_length=64)
    failure_policy: FailurePolicy = FailurePolicy.FAIL
    generate_vap: bool | None = Field(None, alias="generateVAP")
    """Gatehouse runs the code itself, so it makes no ValidatingAdmissionPolicy of it."""


def compile_cel(source: CelSource, path: Path) -> Code:
    compiler, style, variables = Compiler(WITH_PARAMS), Style(), (*path, "variables")
    given = (NamedExpression(name=name, expression=text) for name, text in _GIVEN.items())
    compiler.declare((*given, *source.variables), variables)
    body = compile_validations(compiler, source.validations, (*path, "validations"), style)
    body = guard(compiler, source.match_conditions, (*path, "matchConditions"), body)
    try:
        compiler.finish()
    except Invalid as invalid:
        raise Invalid(_in_authors_list(error, variables) for error in invalid.errors) from None
    reads_namespace = compiler.reads_path("namespaceObject")

    def check(binding: Binding, request: JsonObject, review: Review, door: Door) -> Outcome:
        activation = activate(review, door, compiler.variables)
        activation["params"] = binding.constraint
        if request is not review.request:
            obj = None if request["operation"] == "DELETE" else request["object"]
            activation.update(request=request, object=obj, oldObject=request["oldObject"])
        if reads_namespace:
            activation["namespaceObject"] = namespace_object(review, door)
        return activation.finish(body)

    texts = [program.source for program in compiler.programs[len(_GIVEN) :]]
    return Code(
        check,
        compiler.paths,
        frozenset(_OPERATION.findall("\n".join(texts))),
        style.summary([one for one in source.validations if one.message]),
        compiler.reads,
        is_cel=True,
        failure_policy=source.failure_policy,
    )


def _in_authors_list(error: PolicyError, variables: Path) -> PolicyError:
    """The author's variables come after the given ones."""
    inside = error.path[len(variables) :]
    if error.path[: len(variables)] != variables or not inside:
        return error
    path = (*variables, int(inside[0]) - len(_GIVEN), *inside[1:])
    return type(error)(error.cause, fix=error.fix, path=path)
