"""PolicyReport and ClusterPolicyReport of wgpolicyk8s.io, which Policy Reporter and its like read."""

import time
from collections import Counter
from collections.abc import Iterator, Mapping

from admission.documents.annotations import CATEGORY, SCORED, SEVERITY
from admission.engine.step import Step
from admission.offline.output.findings import VERDICTS, Checked, summary
from admission.offline.output.structured import Structured
from admission.rule import Rule
from admission.values import JsonObject

API_VERSION = "wgpolicyk8s.io/v1alpha2"
SEVERITIES = ("critical", "high", "medium", "low", "info")

_PROPERTY = "property:"  # no annotation has a colon in its name


def shown_of(step: Step, rule: Rule) -> dict[str, str]:
    """What a report shows of a rule: some annotations of its policy, and its own properties."""
    written = step.program.annotations
    annotations = {name: str(written[name]) for name in (SEVERITY, CATEGORY, SCORED) if name in written}
    return annotations | {_PROPERTY + key: value for key, value in rule.report_properties}


def report_result(
    policy: str, rule: str, verdict: str, message: str, annotations: Mapping[str, str], seconds: int
) -> JsonObject:
    """One entry of a report. `annotations` are from `shown_of`, and `seconds` count from the Unix epoch."""
    severity = annotations.get(SEVERITY)
    optional = {
        "rule": rule,
        "message": message,
        "category": annotations.get(CATEGORY),
        "severity": severity if severity in SEVERITIES else None,
        "properties": {
            k.removeprefix(_PROPERTY): v for k, v in annotations.items() if k.startswith(_PROPERTY)
        },
    }
    return {
        "source": "gatehouse",
        "policy": policy,
        "result": verdict,
        **{name: value for name, value in optional.items() if value},
        "scored": annotations.get(SCORED) != "false",
        "timestamp": {"seconds": seconds, "nanos": 0},
    }


def policy_report(
    name: str, results: list[JsonObject], counts: Counter[str], namespace: str = ""
) -> JsonObject:
    """A ClusterPolicyReport where there is no namespace. `counts` are by verdict."""
    return {
        "apiVersion": API_VERSION,
        "kind": "PolicyReport" if namespace else "ClusterPolicyReport",
        "metadata": {"name": name, "namespace": namespace} if namespace else {"name": name},
        "results": results,
        "summary": summary(counts),
    }


class MergedReport(Structured):
    """One report for a whole run of `apply`."""

    def frame(self, results: list[JsonObject], counts: Counter[str]) -> JsonObject:
        return policy_report("merged", results, counts)

    def results(self, checked: Checked) -> Iterator[JsonObject]:
        resources, now = [checked.reference], int(time.time())
        for finding in checked.evaluation.findings:
            if finding.verdict in VERDICTS:
                step, rule, message = finding.result.step, finding.result.rule, finding.result.outcome.message
                entry = report_result(
                    step.name, rule.name, finding.verdict, message, shown_of(step, rule), now
                )
                yield entry | {"resources": resources}
