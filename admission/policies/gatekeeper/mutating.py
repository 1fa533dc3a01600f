"""A mutator as a step."""

from collections.abc import Sequence
from dataclasses import replace

from admission.base.errors import PolicyError
from admission.cluster.door import Door
from admission.cluster.queries import NAMESPACES
from admission.documents.document import Document
from admission.kube.review import Phase, Review
from admission.policies.gatekeeper.descriptor import FAMILY
from admission.policies.gatekeeper.ignore_label import GUARDS, LABEL_PATHS
from admission.policies.gatekeeper.linked import linked_from
from admission.policies.gatekeeper.mutator_conflicts import check_against
from admission.policies.gatekeeper.mutator_spec import AppliedSpec
from admission.policies.gatekeeper.mutators import Mutator, parse_mutator
from admission.policies.gatekeeper.namespaces import leaving_out
from admission.policies.gatekeeper.providers import secrets_of
from admission.rule import Companion, Outcome, Program, Rule, Status, skipped
from admission.targets import WRITES, Target
from admission.values import dig_map

_UNCHANGED = skipped("there is nothing to change")


def compile_mutator(document: Document) -> Program:
    mutator = parse_mutator(document)
    spec, external = mutator.spec, mutator.external
    warnings = [*spec.match.warnings(("spec", "match"))]
    for index, entry in enumerate(spec.apply_to if isinstance(spec, AppliedSpec) else ()):
        warnings += entry.warnings(("spec", "applyTo", index))
    targets = () if spec.match.source == "Generated" else _targets(mutator)

    def link(companions: Sequence[Companion]) -> Program:
        linked = linked_from(companions)
        check_against(mutator, linked.mutators)
        if external and external.provider not in linked.providers:
            path = ("spec", "parameters", "assign", "externalData", "provider")
            raise PolicyError(f"there is no Provider {external.provider!r}", fix="import it too", path=path)
        providers = [linked.providers[external.provider]] if external else []
        left_out = leaving_out(linked.config, "mutation-webhook")

        def match(review: Review, door: Door) -> str | None:
            return left_out(review, door) or spec.match.miss_object(review.subject, review, door)

        def evaluate(review: Review, door: Door) -> Outcome:
            before = review.subject
            after = mutator.change(before, review, door, linked.providers)
            return _UNCHANGED if after is before else Outcome(Status.PASS, object=after)

        rule = Rule(
            "",
            Phase.MUTATE,
            targets,
            evaluate,
            match,
            message=f"{mutator} could not change {spec.location}",
            paths=mutator.paths | LABEL_PATHS if spec.match.has_kind("", "Namespace") else mutator.paths,
            reads=frozenset({NAMESPACES}),
            hosts=frozenset(provider.host for provider in providers),
            secrets=secrets_of(providers),
            needs_user=bool(external and external.data_source == "Username"),
            repeats=True,
        )
        return replace(program, rules=(rule,), uses=linked.identities(*linked.configs, *providers))

    program = Program(
        (),
        link=link,
        annotations=dig_map(document.body, "metadata", "annotations"),
        warnings=tuple(warnings),
        shares=Companion(FAMILY.identify(document), mutator),
        rank=f"{document.group} {document.kind}",  # Gatekeeper runs them by kind, and then by name
        guards=GUARDS,
    )
    return program


def _targets(mutator: Mutator) -> tuple[Target, ...]:
    spec = mutator.spec
    if not isinstance(spec, AppliedSpec):
        return tuple(target for target in spec.match.targets() if not target.subresource)
    targets = []
    for entry in spec.apply_to:
        operations = WRITES if "*" in entry.operations else frozenset(entry.operations) or WRITES
        for group, version, kind in filter(mutator.applies_to, entry.gvks):
            targets.append(target := Target(group, version, kind=kind, operations=operations))
            # Only that subresource can add such a container.
            if (group, kind, *mutator.location.steps[:2]) == ("", "Pod", "spec", "ephemeralContainers"):
                targets.append(
                    replace(target, subresource="ephemeralcontainers", operations=operations - {"CREATE"})
                )
    return spec.match.narrowed(*targets)
