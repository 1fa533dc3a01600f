"""One policy, or one plugin with its config, as a release runs it."""

from dataclasses import dataclass

from admission.documents.identity import Identity
from admission.engine.chain import Chain, Strictness
from admission.rule import FailurePolicy, Mode, Program, Rule


@dataclass(frozen=True, slots=True, eq=False)
class Step:
    name: str
    """A plugin step's name, or a policy's `[namespace/]name`."""
    program: Program
    strictness: Strictness
    policy: Identity | None = None
    chain: Chain | None = None

    @property
    def namespace(self) -> str:
        """The namespace that a namespaced policy is confined to."""
        return self.policy.namespace if self.policy else ""

    @property
    def failure_policy(self) -> FailurePolicy:
        return self.strictness.failure_policy or self.program.failure_policy

    def failure_policy_of(self, rule: Rule) -> FailurePolicy:
        return self.strictness.failure_policy or rule.failure_policy or self.program.failure_policy

    def modes(self, rule: Rule) -> set[Mode]:
        """The modes that a rule has in one namespace or another."""
        return {self.strictness.mode or rule.mode, *self.strictness.namespace_modes.values()}
