"""What steps did, in one form whether they ran just now or in the recorded call."""

from dataclasses import dataclass, field
from typing import NamedTuple

from admission.decision import Result
from admission.patch import Patch, apply_patch
from admission.replay.calls import Call
from admission.replay.plans import Work
from admission.reply import one_line
from admission.rule import FailurePolicy, Mode, Status
from admission.values import JsonObject

_WRONG = (Status.FAIL, Status.ERROR)


class Finding(NamedTuple):
    """A rule that did more than pass.

    `what` is `denies`, `patches`, `flags` where it only warns or audits, or `doubts` where it might.
    """

    title: str
    what: str
    message: str = ""
    safe_message: str = ""
    """With no variable expanded."""


class Doubt(NamedTuple):
    title: str
    cause: str
    enforces: bool = True


@dataclass(slots=True)
class Part:
    """What some steps did."""

    findings: list[Finding] = field(default_factory=list)
    doubt: Doubt | None = None
    object: JsonObject | None = None
    """After the mutators."""
    patches: dict[str, Patch] = field(default_factory=dict)
    """By rule."""

    @property
    def denies(self) -> bool:
        return any(finding.what == "denies" for finding in self.findings)


def title_of(result: JsonObject) -> str:
    return "/".join(filter(None, (result["step"], result["rule"])))


def is_applied(result: JsonObject) -> bool:
    return "patch" in result and (result["mode"], result["status"]) == (Mode.ENFORCE, Status.PASS)


def finding_of(result: Result) -> Finding | None:
    wrong = result.outcome.status in _WRONG
    if not wrong and not result.patch:
        return None
    what = _what(result.denies, wrong, result.mode)
    return Finding(result.title, what, one_line(result.outcome.message), result.rule.message if wrong else "")


def _what(denies: bool, wrong: bool, mode: str) -> str:
    return "denies" if denies else "flags" if wrong or mode != Mode.ENFORCE else "patches"


def _recorded_results(call: Call, work: Work) -> list[JsonObject]:
    """Those that failed, erred or patched."""
    step = work.step
    origin = (step.name, step.policy and step.policy.full, step.chain and step.chain.name)
    return [
        result
        for result in call.eventful
        if (result["step"], result["policy"], result["chain"]) == origin
        and any(planned.rule.name == result["rule"] for planned in work.planned_rules)
    ]


def recorded_findings(call: Call, work: Work) -> list[Finding]:
    findings = []
    for result in _recorded_results(call, work) if call.eventful else ():
        status, mode = result["status"], result["mode"]
        rule = next(planned.rule for planned in work.planned_rules if planned.rule.name == result["rule"])
        closed = status == Status.ERROR and work.step.failure_policy_of(rule) is FailurePolicy.FAIL
        denies = mode == Mode.ENFORCE and (status == Status.FAIL or closed)
        message = result.get("message", "")
        findings.append(Finding(title_of(result), _what(denies, status in _WRONG, mode), message, message))
    return findings


def recorded_mutation(call: Call, works: tuple[Work, ...], output: JsonObject | None) -> Part:
    findings = [finding for work in works for finding in recorded_findings(call, work)]
    results = (result for work in works for result in _recorded_results(call, work))
    return Part(findings, None, output, {title_of(r): r["patch"] for r in results if "patch" in r})


def recorded_output(call: Call, works: tuple[Work, ...]) -> JsonObject | None:
    obj = call.review.object
    for result in (result for work in works for result in _recorded_results(call, work)):
        if obj and is_applied(result):
            obj = apply_patch(obj, result["patch"])
    return obj
