"""The fields of MutatingPolicy and NamespacedMutatingPolicy."""

from pydantic import Field

from admission.languages.kubernetes_cel.activation import Body
from admission.languages.kubernetes_cel.compiler import Compiler
from admission.languages.kubernetes_cel.matching import MatchResources
from admission.languages.kubernetes_cel.mutations import compile_mutations
from admission.languages.kubernetes_cel.spec import Mutation, NamedExpression, Reinvocation
from admission.policies.kyverno_cel.autogen import Autogen, Switch
from admission.policies.kyverno_cel.policy import LaterEvaluation, Option, PolicySpec


class MutatingAutogen(Autogen):
    mutating_admission_policy: Switch | None = None
    """Asks Kyverno to hand the policy to the apiserver. The result is the same, so it is run here."""


class MutatingEvaluation(LaterEvaluation):
    mutate_existing: Option = Option.model_construct()
    use_server_side_apply: bool = False


class Targets(MatchResources):
    expression: str = ""

    @property
    def are_given(self) -> bool:
        return bool(self.rules or self.expression.strip())


class MutatingSpec(PolicySpec):
    mutations: tuple[Mutation, ...] = Field(min_length=1)
    reinvocation_policy: Reinvocation = "Never"
    target_match_constraints: Targets = Field(default_factory=lambda: Targets.model_validate({}))
    target_match_conditions: tuple[NamedExpression, ...] = Field((), max_length=64)
    autogen: MutatingAutogen = Field(default_factory=MutatingAutogen.model_construct)
    evaluation: MutatingEvaluation = Field(default_factory=MutatingEvaluation.model_construct)

    @property
    def conditions_are_the_triggers(self) -> bool:
        """Whether it has a field that came with Kyverno 1.19, whose CRDs always fill in one of them.

        Before, `matchConditions` chose among the targets. Judged on the trigger instead, those of an older
        policy would let it patch objects that its author meant to spare.
        """
        is_defaulted = "skip_background_requests" in self.evaluation.model_fields_set
        return is_defaulted or bool(self.target_match_constraints.expression or self.target_match_conditions)

    def compile_mutations(self, compiler: Compiler) -> Body:
        path, replaces = ("spec", "mutations"), self.evaluation.use_server_side_apply
        return compile_mutations(compiler, self.mutations, path, replaces_atomic=replaces)
