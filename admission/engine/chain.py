"""The Chain and PolicySettings documents: which steps run, in what order, and how strictly."""

from dataclasses import dataclass, replace
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from admission.base.errors import Invalid, PolicyError
from admission.base.wildcard import wildcard_match
from admission.cluster.queries import Read
from admission.documents.document import Document
from admission.documents.schema import Spec, parse
from admission.engine.scope import Scope
from admission.kube.read_paths import NOTHING, ReadPaths
from admission.plugins.kit.run_levels import SKIPPED, RunLevels
from admission.releases.installed_plugins import find_plugin
from admission.rule import FailurePolicy, Match, Mode, Program, Stage

# YAML reads an unquoted `off` as false.
WrittenMode = Annotated[Mode, BeforeValidator(lambda value: "off" if value is False else value)]


class Strictness(Spec):
    mode: WrittenMode | None = None
    namespace_modes: dict[str, WrittenMode] = Field(default_factory=dict)
    failure_policy: FailurePolicy | None = None

    @property
    def modes(self) -> set[Mode]:
        """Those that a plugin has in one namespace or another."""
        return {self.mode or Mode.ENFORCE, *self.namespace_modes.values()}

    def mode_in(self, namespace: str) -> Mode | None:
        """An exact name wins, then the longest pattern, then the step's mode."""
        modes = self.namespace_modes
        if not namespace or not modes:
            return self.mode
        if namespace in modes:
            return modes[namespace]
        patterns = [pattern for pattern in modes if wildcard_match(pattern, namespace)]
        return modes[max(patterns, key=lambda pattern: (len(pattern), pattern))] if patterns else self.mode

    def over(self, fallback: "Strictness") -> "Strictness":
        """These settings, with the fallback's where they are silent."""
        inherited = {} if self.mode else fallback.namespace_modes
        return Strictness.model_construct(
            mode=self.mode or fallback.mode,
            namespace_modes=inherited | self.namespace_modes,
            failure_policy=self.failure_policy or fallback.failure_policy,
        )

    def forced(self, mode: Mode) -> Self:
        """These settings under `--mode`, which replaces every mode but `off`."""
        modes = {name: own if own is Mode.OFF else mode for name, own in self.namespace_modes.items()}
        whole = Mode.OFF if self.mode is Mode.OFF else mode
        return self.model_copy(update={"mode": whole, "namespace_modes": modes})


class StepSpec(Strictness):
    plugin: str | None = Field(None, min_length=1)
    policy: str | None = Field(None, min_length=1)
    name: str | None = Field(None, min_length=1, max_length=253)
    config: dict[str, Any] | None = None

    @model_validator(mode="after")
    def _one_thing(self) -> Self:
        if (self.plugin is None) == (self.policy is None):
            raise ValueError("a step is one plugin or one policy; give exactly one of the two")
        if self.policy and (self.config or self.name):
            raise ValueError("only a plugin step takes a config or a name; remove it")
        return self


class MatchCondition(Spec):
    name: str
    expression: str


class ChainScope(Scope):
    # Steps name these themselves, and a chain for `pods` must not hide them.
    pod_subresources = ("ephemeralcontainers", "resize")

    match_conditions: tuple[MatchCondition, ...] = Field((), max_length=64)


class ChainSpec(Spec):
    description: str = ""
    priority: int = Field(0, ge=-1_000_000, le=1_000_000)
    scope: ChainScope = Field(default_factory=lambda: ChainScope.model_validate({}))
    run_levels: RunLevels = Field(default_factory=RunLevels.model_construct)
    steps: tuple[StepSpec, ...] = ()


class SettingsSpec(Strictness):
    policy: str
    chained: bool = False
    """Whether a chain has ever named the policy, so that it runs only where one does."""


@dataclass(frozen=True, slots=True, eq=False)
class Chain:
    name: str
    spec: ChainSpec
    plugins: dict[int, Program]
    """The plugin steps, by position."""
    miss: Match | None
    """The part of the scope that the route does not decide."""
    paths: ReadPaths
    reads: frozenset[Read]
    needs_user: bool = False
    warnings: tuple[PolicyError, ...] = ()

    def holding(self, program: Program) -> Program:
        """The program as a step of this chain, whose scope adds to what its rules depend on."""
        if self.paths == NOTHING and not self.reads and not self.needs_user:
            return program
        rules = tuple(
            replace(
                rule,
                paths=rule.paths | self.paths,
                reads=rule.reads | self.reads,
                background=rule.background and not self.needs_user,
            )
            for rule in program.rules
        )
        return replace(program, rules=rules)


@dataclass(frozen=True, slots=True)
class PolicySettings:
    """What is stored beside a policy, so that its document stays unchanged."""

    spec: SettingsSpec
    warnings: tuple[PolicyError, ...] = ()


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
    return run_levels.applied_to(program) if name in SKIPPED else program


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
