"""The frame of a CEL policy whose body runs after the reply."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from admission.base.errors import PolicyError
from admission.cluster.queries import Read
from admission.documents.document import Document
from admission.engine.generation.deferred import Behaviour, deferred
from admission.kube.read_paths import Pattern, ReadPaths
from admission.kube.review import Phase
from admission.languages.kubernetes_cel.activation import Body
from admission.languages.kubernetes_cel.compiler import Compiler
from admission.policies.kyverno_cel.autogen import Autogen, PodControllers
from admission.policies.kyverno_cel.descriptor import FAMILY
from admission.policies.kyverno_cel.policy import PolicySpec, assemble
from admission.rule import Companion, Mode, Program

_NO_CONTROLLERS = Autogen.model_construct(pod_controllers=PodControllers.model_construct(controllers=()))


def assemble_later(
    document: Document,
    spec: PolicySpec,
    behaviour: Behaviour,
    compile_body: Callable[[Compiler], Body],
    reads: Callable[[Compiler], Iterable[Read]],
    *,
    object_may_be_old: bool = False,
) -> Program:
    """`reads` gives the permissions that the writes take, once the policy is compiled.

    `object_may_be_old` is for a body that reads a deleted trigger as `object`.
    """
    if spec.evaluation.mode != "Kubernetes":
        path = ("spec", "evaluation", "mode")
        raise PolicyError("a JSON payload has no cluster to write to", fix="remove this field", path=path)
    compilers = []

    def compile_and_note(compiler: Compiler) -> Body:
        compilers.append(compiler)
        return compile_body(compiler)

    spec = spec.model_copy(update={"autogen": _NO_CONTROLLERS})
    program = assemble(document, spec, Phase.VALIDATE, compile_and_note)
    (compiler,) = compilers
    behaviour, needed = replace(behaviour, reads_old=compiler.reads_path("oldObject")), set(reads(compiler))

    def finished(program: Program) -> Program:
        (rule,) = program.rules
        paths = rule.paths | _in_old_object(rule.paths) if object_may_be_old else rule.paths
        rule = replace(rule, mode=Mode.ENFORCE, reads=rule.reads | needed, paths=paths)
        return replace(program, rules=(deferred(rule, FAMILY.identify(document), behaviour),))

    def linked(companions: Sequence[Companion]) -> Program:
        return finished(program.link(companions) if program.link else program)

    return replace(finished(program), link=linked if program.link else None)


def _in_old_object(paths: ReadPaths) -> ReadPaths:
    def moved(patterns: frozenset[Pattern]) -> frozenset[Pattern]:
        return frozenset(("oldObject", *one[1:]) for one in patterns if one[:1] == ("object",))

    return ReadPaths(moved(paths.values), moved(paths.present))
