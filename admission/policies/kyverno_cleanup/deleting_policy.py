"""DeletingPolicy and NamespacedDeletingPolicy."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from pydantic import Field, field_validator

from admission.cluster.door import Door
from admission.documents.document import Document
from admission.documents.schema import parse
from admission.engine.scope import Name
from admission.kube.review import Review
from admission.languages.kubernetes_cel.activation import activate
from admission.languages.kubernetes_cel.compiler import Compiler
from admission.languages.kubernetes_cel.conditions import compile_conditions
from admission.languages.kubernetes_cel.matching import MatchResources, NamedRule
from admission.languages.kubernetes_cel.spec import NamedExpression
from admission.policies.kyverno_cel.exception import Allowance
from admission.policies.kyverno_cel.libraries import (
    calls_of,
    environment_for,
    global_context,
    hosts_of,
    reads_of,
)
from admission.policies.kyverno_cel.libraries.expectations import expectations_in
from admission.policies.kyverno_cel.policy import entries_used
from admission.policies.kyverno_cleanup.descriptor import FAMILY
from admission.policies.kyverno_cleanup.policy import ScheduledSpec, deleting_rule, whole_objects
from admission.rule import Companion, Program, skipped
from admission.values import dig_map

_CONSTRAINTS = ("spec", "matchConstraints")


class ExcludedRule(NamedRule):
    @field_validator("operations")
    @classmethod
    def _every_operation(cls, _written: tuple[str, ...]) -> tuple[str, ...]:
        """There is no request."""
        return ("*",)


class DeletedRule(ExcludedRule):
    """What is left out must not stand for everything."""

    api_groups: tuple[Name, ...] = Field(min_length=1)
    api_versions: tuple[Name, ...] = Field(min_length=1)
    resources: tuple[Name, ...] = Field(min_length=1)


class Constraints(MatchResources):
    rules: tuple[DeletedRule, ...] = Field(alias="resourceRules", min_length=1)
    exclude_rules: tuple[ExcludedRule, ...] = Field((), alias="excludeResourceRules")


class DeletingSpec(ScheduledSpec):
    match_constraints: Constraints
    conditions: tuple[NamedExpression, ...] = Field((), max_length=64)
    variables: tuple[NamedExpression, ...] = ()


def compile_policy(document: Document) -> Program:
    spec = parse(DeletingSpec, document.body.get("spec"), "spec")
    namespace, scope = FAMILY.identify(document).namespace, spec.match_constraints
    compiler = Compiler(environment_for(namespace))
    compiler.declare(spec.variables, ("spec", "variables"))
    conditions = compile_conditions(compiler, spec.conditions, ("spec", "conditions"))
    compiler.finish()
    targets = [whole_objects(one, namespace, (*_CONSTRAINTS, "resourceRules")) for one in scope.targets]
    expectations = expectations_in(compiler.programs)

    def program(entries: Mapping[str, Any]) -> Program:
        values = {"exceptions": Allowance().values(), global_context.ENTRIES: entries, **expectations}

        def unmet(review: Review, door: Door) -> str | None:
            activation = activate(review, door, compiler.variables)
            activation.update(values)
            return activation.finish(lambda given: skipped(conditions(given) or "")).note or None

        reads = reads_of(compiler, namespace).union(scope.reads, *(one.reads for one in entries.values()))
        hosts = hosts_of(compiler).union(*(one.hosts for one in entries.values()))
        rule = deleting_rule(
            spec.deleting, targets, scope.match, unmet, scope.paths | compiler.paths, reads, hosts
        )
        # An exception that would lift only a part lifts all, so that it never deletes what it names.
        return Program(
            (replace(rule, relaxed=lambda _details: lambda *_: skipped("lifted by an exception")),),
            annotations=dig_map(document.body, "metadata", "annotations"),
            warnings=scope.warnings(_CONSTRAINTS),
        )

    def link(companions: Sequence[Companion]) -> Program:
        used, missing = entries_used(wanted, companions)
        return replace(program(used), warnings=(*alone.warnings, *missing))

    alone, wanted = program({}), global_context.names(calls_of(compiler))
    return replace(alone, link=link) if wanted else alone
