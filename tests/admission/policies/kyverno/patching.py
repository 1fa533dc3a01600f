"""What the tests of both patch types share."""

import json
import re

from admission.documents.yaml import load_value


def pod(text):
    return {"apiVersion": "v1", "kind": "Pod", **load_value(text)}


def mutated_by_kyverno(kyverno, folder, cases):
    """For each named (resource, `mutate` block), what Kyverno makes of it. An error gives {}."""
    policies, resources, names = [], [], {}
    for number, (name, (resource, mutate)) in enumerate(cases.items()):
        names[short := f"c{number}"] = name
        resources.append({**resource, "metadata": {**resource.get("metadata", {}), "name": short}})
        match = {"any": [{"resources": {"kinds": [resource["kind"]], "names": [short]}}]}
        spec = {"rules": [{"name": short, "match": match, "mutate": mutate}]}
        policies.append(
            {
                "apiVersion": "kyverno.io/v1",
                "kind": "ClusterPolicy",
                "metadata": {"name": short},
                "spec": spec,
            }
        )
    for file, documents in (("policies.yaml", policies), ("resources.yaml", resources)):
        (folder / file).write_text("\n---\n".join(map(json.dumps, documents)))
    output = kyverno(
        "apply", "policies.yaml", "-r", "resources.yaml", "--continue-on-fail", cwd=folder
    ).stdout
    results = {}
    for short, text in re.findall(r"policy (c\d+) applied to \S+/\1:\n(.*?)\n---", output, re.DOTALL):
        result = load_value(text)
        metadata = {k: v for k, v in result.pop("metadata", {}).items() if k not in ("name", "namespace")}
        results[names[short]] = {**result, "metadata": metadata} if metadata else result
    return results
