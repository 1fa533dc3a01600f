"""Small policies that delete."""

DAILY = "0 3 * * *"


def cleanup_policy(name="tidy", namespace="", kinds=("ConfigMap",), resources=None, **spec):
    match = {"any": [{"resources": {"kinds": list(kinds), **(resources or {})}}]}
    return {
        "apiVersion": "kyverno.io/v2",
        "kind": "CleanupPolicy" if namespace else "ClusterCleanupPolicy",
        "metadata": {"name": name} | ({"namespace": namespace} if namespace else {}),
        "spec": {"schedule": DAILY, "match": match} | spec,
    }


def deleting_policy(*conditions, name="tidy", namespace="", resource="configmaps", constraints=None, **spec):
    rules = [{"apiGroups": [""], "apiVersions": ["v1"], "resources": [resource]}]
    return {
        "apiVersion": "policies.kyverno.io/v1",
        "kind": "NamespacedDeletingPolicy" if namespace else "DeletingPolicy",
        "metadata": {"name": name} | ({"namespace": namespace} if namespace else {}),
        "spec": {
            "schedule": DAILY,
            "matchConstraints": {"resourceRules": rules} | (constraints or {}),
            "conditions": [{"name": f"c{i}", "expression": text} for i, text in enumerate(conditions)],
        }
        | spec,
    }


def equals(key, value):
    return {"all": [{"key": key, "operator": "Equals", "value": value}]}
