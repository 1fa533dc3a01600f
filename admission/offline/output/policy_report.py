"""PolicyReport and ClusterPolicyReport of wgpolicyk8s.io, which Policy Reporter and its like read."""

import time
from collections import Counter
from collections.abc import Iterator, Mapping

from admission.documents.annotations import CATEGORY, SCORED, SEVERITY
from admission.offline.output.findings import VERDICTS, Checked, summary
from admission.offline.output.structured import Structured
from admission.values import JsonObject

API_VERSION = "wgpolicyk8s.io/v1alpha2"
SEVERITIES = ("critical", "high", "medium", "low", "info")


def report_result(
    policy: str, rule: str, verdict: str, message: str, annotations: Mapping[str, str], seconds: int
) -> JsonObject:
    """One entry of a report. `annotations` are the policy's, and `seconds` count from the Unix epoch."""
    severity = annotations.get(SEVERITY)
    optional = {
        "rule": rule,
        "message": message,
        "category": annotations.get(CATEGORY),
        "severity": severity if severity in SEVERITIES else None,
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
                    step.name, rule.name, finding.verdict, message, step.program.annotations, now
                )
                yield entry | {"resources": resources}
