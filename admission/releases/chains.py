"""Compile the Chain and PolicySettings documents, with the plugins and conditions that they name."""

from admission.base.errors import Invalid, PolicyError
from admission.cluster.queries import Read
from admission.documents.document import Document
from admission.documents.schema import parse
from admission.engine.chain import (
    Chain,
    ChainScope,
    ChainSpec,
    PolicySettings,
    RunLevels,
    SettingsSpec,
    StepSpec,
)
from admission.kube.read_paths import ReadPaths
from admission.plugins.kit.run_levels import SKIPPED, skipped_at_run_levels
from admission.releases.installed_plugins import find_plugin
from admission.rule import Match, Mode, Program, Stage


def compile_chain(document: Document) -> Chain:
    spec = parse(ChainSpec, document.body.get("spec"), "spec")
    plugins: dict[int, Program] = {}
    errors: list[PolicyError] = []
    names: set[str] = set()
    for index, step in enumerate(spec.steps):
        if not step.plugin:
            continue
        path = ("spec", "steps", index)
        if (name := step.name or step.plugin) in names:
            fix = "remove one, or tell them apart with `name`"
            errors.append(PolicyError(f"the chain has two steps named {name!r}", fix=fix, path=path))
        names.add(name)
        try:
            plugins[index] = _compile_plugin(step.plugin, step, spec.run_levels)
        except PolicyError as error:
            errors.append(error.below(*path, "plugin"))
        except Invalid as invalid:
            errors += (error.below(*path, "config") for error in invalid.errors)
    if errors := errors or _after_quota(spec, plugins):
        raise Invalid(errors)
    warnings = tuple(
        warning.below("spec", "steps", index, "config")
        for index, program in plugins.items()
        for warning in program.warnings
        if spec.steps[index].modes != {Mode.OFF}
    )
    return Chain(document.name, spec, plugins, *_compile_scope(spec.scope), warnings)


def _compile_plugin(name: str, step: StepSpec, run_levels: RunLevels) -> Program:
    try:
        program = find_plugin(name).compile(step.config)
    except Invalid:
        if step.config is None and step.modes == {Mode.OFF}:
            return Program(())  # it only holds its place in the order
        raise
    return skipped_at_run_levels(program, run_levels.namespaces) if name in SKIPPED else program


def _after_quota(spec: ChainSpec, plugins: dict[int, Program]) -> list[PolicyError]:
    quotas = [
        index for index, program in plugins.items() if any(r.stage is Stage.QUOTA for r in program.rules)
    ]
    return [
        PolicyError(
            f"the step comes after {spec.steps[quotas[0]].plugin}, and quota steps must end the chain",
            fix="move it up, so that its refusal leaves no usage charged",
            path=("spec", "steps", index),
        )
        for index in range(min(quotas, default=len(spec.steps)), len(spec.steps))
        if index not in quotas
    ]


def _compile_scope(scope: ChainScope) -> tuple[Match | None, ReadPaths, frozenset[Read], bool]:
    if not scope.match_conditions:
        return None if scope.is_static else scope.miss, scope.paths, scope.reads, False
    # Imported on use: most chains need no CEL, and its parser takes time to build.
    from admission.languages.kubernetes_cel.conditions import compile_match_conditions

    conditions = compile_match_conditions(scope.match_conditions, ("spec", "scope", "matchConditions"))
    paths, reads = scope.paths | conditions.paths, scope.reads | conditions.reads
    return lambda *both: scope.miss(*both) or conditions(*both), paths, reads, conditions.needs_user


def compile_settings(document: Document) -> PolicySettings:
    return PolicySettings(parse(SettingsSpec, document.body.get("spec"), "spec"))
