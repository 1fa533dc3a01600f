"""Policies and resources in a few lines of flow-style YAML, and what both engines make of them."""

import json

from admission.documents.yaml import load_value
from admission.kube.workloads import TEMPLATE_PATHS, TEMPLATE_PATHS_BY_KIND
from admission.offline.context import Setting
from admission.offline.trial import Trial
from tests.support.engine import release_of

VERSIONS = {kind: f"{group}/v1".lstrip("/") for group, kind in TEMPLATE_PATHS}


def policy(*rules, name="p", kind="ClusterPolicy", metadata=None, **spec):
    """Each rule is YAML. It is named r, r1, r2 and so on, and matches Pods, unless it says otherwise."""
    match = {"any": [{"resources": {"kinds": ["Pod"]}}]}
    listed = [{"name": f"r{n or ''}", "match": match, **load_value(rule)} for n, rule in enumerate(rules)]
    return {
        "apiVersion": "kyverno.io/v1",
        "kind": kind,
        "metadata": {"name": name, **(metadata or {})},
        "spec": {"rules": listed, **spec},
    }


def exception(policy_name="p", rules=("r",), annotations=None, **spec):
    return {
        "apiVersion": "kyverno.io/v2",
        "kind": "PolicyException",
        "metadata": {
            "name": f"for-{policy_name.replace('/', '-')}",
            "namespace": "shop",
            "annotations": annotations or {},
        },
        "spec": {
            "exceptions": [{"policyName": policy_name, "ruleNames": list(rules)}],
            "match": {"any": [{"resources": {"kinds": ["*"]}}]},
            **spec,
        },
    }


def workload(kind="Pod", pod="{}", name="web", namespace="shop", **metadata):
    """An object of this kind around a pod, which has one container unless its YAML lists others."""
    body = load_value(pod)
    body["spec"] = {"containers": [{"name": "app", "image": "nginx:1.27"}], **body.get("spec", {})}
    for key in reversed(TEMPLATE_PATHS_BY_KIND[kind]):
        body = {key: body}
    metadata = {"name": name, "namespace": namespace, **body.get("metadata", {}), **metadata}
    return {"apiVersion": VERSIONS[kind], "kind": kind, **body, "metadata": metadata}


def deny(key, operator="Equals", value=True, **fields):
    """A `validate` block, as YAML."""
    conditions = {"all": [{"key": key, "operator": operator, "value": value}]}
    return f"validate: {json.dumps({'deny': {'conditions': conditions}, **fields})}"


def statuses(decision):
    return {result.rule.name: result.status.value for result in decision.results}


def our_verdicts(documents, resources, setting=None):
    """By policy, rule and resource name, leaving out skips, which Kyverno does not always report."""
    trial = Trial(release_of(*documents), setting or Setting())
    return {
        (finding.result.step.name, finding.result.rule.name, resource["metadata"]["name"]): finding.verdict
        for resource in resources
        for finding in trial.run(resource).findings
        if finding.verdict != "skip"
    }


def kyverno_verdicts(kyverno, folder, documents, resources, **files):
    """As `our_verdicts`. Each of `files` is a flag of `kyverno apply`, with its file's documents."""
    flags = []
    for flag, contents in {"policies": documents, "resource": resources, **files}.items():
        (folder / f"{flag}.yaml").write_text("\n---\n".join(map(json.dumps, contents)))
        flags += [f"--{flag.replace('_', '-')}", f"{flag}.yaml"]
    done = kyverno("apply", *flags[1:], "-p", "--output-format", "json", "--continue-on-fail", cwd=folder)
    reports = [json.loads(line) for line in done.stdout.splitlines() if line.startswith("{")]
    assert reports, done.stdout + done.stderr
    return {
        (result["policy"], result["rule"], result["resources"][0]["name"]): result["result"]
        for report in reports
        for result in report["results"]
        if result["result"] != "skip"
    }
