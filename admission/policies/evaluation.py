"""What a release made of one manifest, in the words of a policy report."""

from dataclasses import dataclass
from typing import Literal

from admission.engine.decision import Result
from admission.engine.generation.plan import Edit, Plan
from admission.engine.step import Step
from admission.rule import Mode, Status
from admission.values import JsonObject, dig, without

Verdict = Literal["pass", "fail", "warn", "error", "skip"]
UNMATCHED = "unmatched"

_NAMESPACE = ("metadata", "namespace")


@dataclass(slots=True)
class RuleVerdict:
    result: Result
    verdict: str
    """pass, fail, warn, error, skip or unmatched."""

    @property
    def generated(self) -> list[JsonObject]:
        plan = self.result.outcome
        return [one.object for one in plan.wanted] if isinstance(plan, Plan) else []

    @property
    def edits(self) -> tuple[Edit, ...]:
        """What the rule changes in objects other than the manifest."""
        return self.result.outcome.edits if isinstance(self.result.outcome, Plan) else ()


@dataclass(slots=True)
class Evaluation:
    submitted: JsonObject
    """The manifest as the first step saw it, with its namespace filled in."""
    object: JsonObject
    """The manifest after every mutator."""
    findings: list[RuleVerdict]

    def object_after(self, result: Result) -> JsonObject:
        """The manifest as the step of this result left it."""
        results = [finding.result for finding in self.findings]
        while (results[-1].step, results[-1].rule.phase) != (result.step, result.rule.phase):
            results.pop()
        return next((r.outcome.object or {} for r in reversed(results) if changes_object(r)), self.submitted)

    def output(self, manifest: JsonObject) -> JsonObject:
        """The mutated form of what was given, without a namespace that was only assumed."""
        assumed = dig(self.submitted, *_NAMESPACE)
        if dig(manifest, *_NAMESPACE) or not assumed or dig(self.object, *_NAMESPACE) != assumed:
            return self.object
        return self.object | {"metadata": without(self.object["metadata"], "namespace")}


def name_of(step: Step) -> str:
    """A step's name in Kyverno's files, which leave out a policy's namespace."""
    return step.policy.name if step.policy else step.name


def is_named(rule: str, written: str) -> bool:
    """Whether a test or values file that says `written` means this rule. A name covers its autogen rules."""
    return rule in (written, f"autogen-{written}", f"autogen-cronjob-{written}")


def changes_object(result: Result) -> bool:
    return bool(result.patch) and result.mode is Mode.ENFORCE and result.status is Status.PASS
