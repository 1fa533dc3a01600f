"""What each rule of a policy did with a case, and how that differs from what a test expects."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from admission.engine.decision import Decision
from admission.rule import Status


@dataclass(frozen=True, order=True)
class RuleResult:
    rule: str
    status: str
    denies: bool

    def __str__(self) -> str:
        if self.status in (Status.FAIL, Status.ERROR):
            return f"{self.status} {'and deny' if self.denies else 'without denying'}"
        return self.status


def rule_results(decisions: Iterable[Decision]) -> list[RuleResult]:
    results = (result for decision in decisions for result in decision.results)
    return sorted({RuleResult(one.rule.name, one.status.value, one.denies) for one in results})


def differences(expected: list[RuleResult], found: list[RuleResult]) -> Iterator[str]:
    """A rule that has been added since may pass. One that does not match counts as skipped."""
    known = {one.rule for one in expected}
    for rule in sorted(known | {one.rule for one in found if one.status != Status.PASS}):
        before, now = (
            ", ".join(str(one) for one in results if one.rule == rule) or Status.SKIP.value
            for results in (expected, found)
        )
        if before != now:
            yield f"expected {f'the rule {rule}' if rule else 'it'} to {before}, got {now}"
