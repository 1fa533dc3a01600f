"""ImageValidatingPolicy and its namespaced form: pin and verify, then verify what is really admitted."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from admission.base.errors import PolicyError
from admission.documents.document import Document
from admission.documents.schema import parse
from admission.images import checking
from admission.images.spec import NO_PROVIDERS
from admission.kube.review import Phase
from admission.kube.workloads import CONTAINER_LISTS
from admission.languages.cel import Environment
from admission.languages.kubernetes_cel.validations import mode_of
from admission.policies.image_paths import verification_paths
from admission.policies.kyverno_cel.descriptor import FAMILY
from admission.policies.kyverno_cel.image_validating_check import Check
from admission.policies.kyverno_cel.image_validating_library import library
from admission.policies.kyverno_cel.image_validating_spec import ImageValidatingSpec
from admission.policies.kyverno_cel.policy import assemble
from admission.policies.kyverno_cel.validating import STYLE
from admission.rule import Program, Rule, Stage
from admission.targets import WRITES, Target


def compile_policy(document: Document) -> Program:
    spec = parse(ImageValidatingSpec, document.body.get("spec"), "spec")
    namespace = FAMILY.identify(document).namespace

    def extend(environment: Environment) -> Environment:
        fields = {
            "images": (*CONTAINER_LISTS, *(one.name for one in spec.images)),
            "attestors": [one.name for one in spec.attestors],
            "attestations": [one.name for one in spec.attestations],
        }
        return environment.extend(fields=fields, libraries=[library])

    mode, message = mode_of(spec.validation_actions), STYLE.summary(spec.validations)
    body = partial(Check, spec, namespace)
    paths = verification_paths(has_extractors=bool(spec.images))
    # The check writes them itself, since they may read the variables that it declares.
    unannotated = spec.model_copy(update={"audit_annotations": ()})
    program = assemble(
        document, unannotated, Phase.VALIDATE, body, mode=mode, message=message, paths=paths, extend=extend
    )
    return _in_both_phases(program, spec, namespace)


def _in_both_phases(program: Program, spec: ImageValidatingSpec, namespace: str) -> Program:
    (rule,) = program.rules
    attestors = [one.cosign.attestor({}) for one in spec.attestors]
    places = [one.glob for one in spec.match_image_references] or [""]
    hosts = checking.registries_of((*places, *(one.repository for one in attestors if one.repository)))
    rule = replace(rule, targets=tuple(_with_ephemeral(rule.targets)), hosts=rule.hosts | hosts)
    rules: list[Rule] = []
    if spec.validation_configurations.mutate_digest and spec.evaluation.admission.enabled:
        writes = tuple(replace(target, operations=target.operations & WRITES) for target in rule.targets)
        targets = tuple(target for target in writes if target.operations and target.resource)
        rules += [replace(rule, phase=Phase.MUTATE, targets=targets, stage=Stage.IMAGES)] if targets else []
    secrets = [*spec.credentials.secrets, *(one.key_secret for one in attestors if one.key_secret)]
    stage = checking.validating_stage(relies=spec.is_required and not attestors)
    for_signatures = (secret.name for one in spec.attestors for secret in one.cosign.source.pull_secrets)
    rule = replace(rule, secrets=checking.secret_names((*secrets, *for_signatures), namespace))
    rules.append(replace(rule, reads=rule.reads | checking.secret_reads(secrets, namespace), stage=stage))
    warnings = program.warnings
    if spec.credentials.names_a_cloud:
        cause, fix = NO_PROVIDERS
        warnings += (PolicyError(cause, fix=fix, path=("spec", "credentials", "providers")),)
    link = program.link
    relink = (lambda companions: _in_both_phases(link(companions), spec, namespace)) if link else None
    return replace(program, rules=tuple(rules), warnings=warnings, link=relink)


def _with_ephemeral(targets: Sequence[Target]) -> Iterator[Target]:
    """`kubectl debug` adds an image to a pod through a subresource, which few policies think to name."""
    yield from targets
    for target in targets:
        if (target.resource, target.subresource) == ("pods", "") and target.operations & WRITES:
            yield replace(target, subresource="ephemeralcontainers", operations=frozenset({"UPDATE"}))
