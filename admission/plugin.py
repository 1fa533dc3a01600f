"""What a plugin is, and how one becomes rules. Third-party plugins are written against this module."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Generic, TypeVar

from admission.cluster.door import Door
from admission.cluster.queries import Read
from admission.documents.schema import Spec, parse
from admission.review import Phase, Review
from admission.rule import PASS, Outcome, Program, Rule, Status, Violation
from admission.targets import Target
from admission.values import Json, JsonObject

Config = TypeVar("Config", bound=Spec)


@dataclass(frozen=True, slots=True)
class Advice:
    """A warning for the client, whatever the verdict."""

    text: str


@dataclass(frozen=True, slots=True)
class AuditNote:
    """An annotation for the apiserver's audit log."""

    key: str
    value: str


@dataclass(frozen=True, slots=True)
class RefusalStatus:
    """The HTTP status of a refusal, where it is not 403."""

    code: int
    reason: str


@dataclass(frozen=True, slots=True)
class Changed:
    """A mutator's output. Make it with `values.with_value`: the review's object is read-only."""

    object: JsonObject


Finding = Violation | Advice | AuditNote | RefusalStatus | Changed
Action = Callable[[Review, Config, Door], Iterable[Finding]]


@dataclass(frozen=True, kw_only=True)
class Plugin(Generic[Config]):
    name: str
    summary: str
    config: type[Config]
    targets: Callable[[Config], Iterable[Target]]
    mutate: Action[Config] | None = None
    validate: Action[Config] | None = None
    ignores: Callable[[Review, Config], str | None] | None = None
    """Says why a request within the targets is none of this plugin's business."""
    reads: Callable[[Config], Iterable[Read]] = lambda _: ()
    needs_user: bool = False

    @property
    def actions(self) -> dict[Phase, Action[Config]]:
        both = {Phase.MUTATE: self.mutate, Phase.VALIDATE: self.validate}
        return {phase: action for phase, action in both.items() if action}

    def compile(self, raw_config: Json) -> Program:
        config = parse(self.config, {} if raw_config is None else raw_config)
        return Program(tuple(self._rule(phase, action, config) for phase, action in self.actions.items()))

    def _rule(self, phase: Phase, action: Action[Config], config: Config) -> Rule:
        ignores = self.ignores
        return Rule(
            name="",
            phase=phase,
            targets=tuple(self.targets(config)),
            evaluate=lambda review, door: _outcome(list(action(review, config, door))),
            match=(lambda review, _: ignores(review, config)) if ignores else None,
            message=self.summary,
            reads=frozenset(self.reads(config)),
            needs_user=self.needs_user,
        )


def _outcome(findings: list[Finding]) -> Outcome:
    if not findings:
        return PASS
    if strays := [finding for finding in findings if not isinstance(finding, Finding)]:
        raise TypeError(f"a plugin yields findings, not {type(strays[0]).__name__}")
    violations = tuple(f for f in findings if isinstance(f, Violation))
    status = next((f for f in findings if isinstance(f, RefusalStatus)), RefusalStatus(403, "Forbidden"))
    return Outcome(
        Status.FAIL if violations else Status.PASS,
        violations,
        object=next((f.object for f in reversed(findings) if isinstance(f, Changed)), None),
        warnings=tuple(f.text for f in findings if isinstance(f, Advice)),
        audit_annotations={f.key: f.value for f in findings if isinstance(f, AuditNote)},
        code=status.code,
        reason=status.reason,
    )
