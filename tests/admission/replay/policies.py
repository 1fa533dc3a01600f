"""Small policies for replays."""

from tests.support.engine import pod


def kyverno(name, kinds=("Pod",), match=None, **rule):
    resources = {"kinds": list(kinds), **(match or {})}
    return {
        "apiVersion": "kyverno.io/v1",
        "kind": "ClusterPolicy",
        "metadata": {"name": name, "annotations": {"pod-policies.kyverno.io/autogen-controllers": "none"}},
        "spec": {"rules": [{"name": "r", "match": {"any": [{"resources": resources}]}, **rule}]},
    }


def checks(name, pattern, action="Enforce", message="not allowed", **rest):
    return kyverno(name, validate={"failureAction": action, "message": message, "pattern": pattern}, **rest)


def requires(label="team", value="?*", **rest):
    return checks(f"require-{label}", {"metadata": {"labels": {label: value}}}, **rest)


def adds(label="team", value="none", name="", always=False, **rest):
    labels = {label if always else f"+({label})": value}
    return kyverno(
        name or f"add-{label}", mutate={"patchStrategicMerge": {"metadata": {"labels": labels}}}, **rest
    )


def denies(name, key, value, kinds=("Pod",), message="not allowed", **rest):
    conditions = {"all": [{"key": key, "operator": "Equals", "value": value}]}
    validate = {"failureAction": "Enforce", "message": message, "deny": {"conditions": conditions}}
    return kyverno(name, kinds, validate=validate, **rest)


def cel(expression, resource="secrets", name="cel"):
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": [resource]}
    return {
        "apiVersion": "policies.kyverno.io/v1",
        "kind": "ValidatingPolicy",
        "metadata": {"name": name},
        "spec": {
            "validationActions": ["Deny"],
            "matchConstraints": {"resourceRules": [rule]},
            "validations": [{"expression": expression}],
        },
    }


def frozen(name="freeze", **rest):
    """Denies while a ConfigMap says so."""
    context = [{"name": "flags", "configMap": {"name": "flags", "namespace": "ops"}}]
    return denies(name, "{{ flags.data.frozen }}", "yes", context=context, **rest)


def replica(**metadata):
    """A controller's pod, as mutators see it."""
    made = pod(generateName="web-", **metadata)
    del made["metadata"]["name"]
    return made


def secret(**metadata):
    metadata = {"name": "db", "namespace": "shop", **metadata}
    return {
        "apiVersion": "v1",
        "kind": "Secret",
        "type": "Opaque",
        "metadata": metadata,
        "data": {"password": "aHVudGVyMg=="},
    }
