"""The Chain and PolicySettings documents: which steps run, in what order, and how strictly."""

from dataclasses import dataclass, replace
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from admission.base.errors import PolicyError
from admission.base.wildcard import wildcard_match
from admission.cluster.queries import Read
from admission.documents.schema import Spec
from admission.engine.cluster_selector import ClusterSelector
from admission.engine.scope import Scope
from admission.kube.read_paths import NOTHING, ReadPaths
from admission.rule import FailurePolicy, Match, Mode, Program

# YAML reads an unquoted `off` as false.
WrittenMode = Annotated[Mode, BeforeValidator(lambda value: "off" if value is False else value)]


class ClusterMode(Spec):
    clusters: ClusterSelector
    mode: WrittenMode


class Strictness(Spec):
    mode: WrittenMode | None = None
    namespace_modes: dict[str, WrittenMode] = Field(default_factory=dict)
    cluster_modes: tuple[ClusterMode, ...] = ()
    """The first that selects a cluster takes the place of `mode` there."""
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
        by_cluster = tuple(
            one if one.mode is Mode.OFF else one.model_copy(update={"mode": mode})
            for one in self.cluster_modes
        )
        return self.model_copy(update={"mode": whole, "namespace_modes": modes, "cluster_modes": by_cluster})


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


class RunLevels(Spec):
    namespaces: tuple[str, ...] = Field(
        ("default", "kube-system", "kube-public", "openshift", "openshift-infra", "openshift-node")
    )
    """Those that have one of OpenShift's run levels by name alone."""


class ChainSpec(Spec):
    description: str = ""
    priority: int = Field(0, ge=-1_000_000, le=1_000_000)
    scope: ChainScope = Field(default_factory=lambda: ChainScope.model_validate({}))
    clusters: ClusterSelector | None = None
    run_levels: RunLevels = Field(default_factory=RunLevels.model_construct)
    steps: tuple[StepSpec, ...] = ()


class SettingsSpec(Strictness):
    policy: str
    clusters: ClusterSelector | None = None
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
