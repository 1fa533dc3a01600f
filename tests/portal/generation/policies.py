"""Policies that act after the reply, and the objects that they meet."""

NAMESPACE = "{{request.object.metadata.name}}"
DENY_ALL = {
    "apiVersion": "networking.k8s.io/v1",
    "kind": "NetworkPolicy",
    "name": "deny",
    "namespace": NAMESPACE,
    "data": {"spec": {"podSelector": {}, "policyTypes": ["Ingress"]}},
}


def config_map(name="settings", namespace=NAMESPACE, data=None, **more):
    content = {"data": {"data": data or {"a": "1"}}}
    return {"apiVersion": "v1", "kind": "ConfigMap", "name": name, "namespace": namespace, **content, **more}


def clone(home, name="pull", **more):
    source = {"clone": {"namespace": home, "name": name}}
    return {"apiVersion": "v1", "kind": "Secret", "name": name, "namespace": NAMESPACE, **source, **more}


def rule(name="make", kind="Namespace", resources=None, **fields):
    return {"name": name, "match": {"any": [{"resources": {"kinds": [kind], **(resources or {})}}]}, **fields}


def classic(*rules, name="policy", namespace="", **spec):
    return {
        "apiVersion": "kyverno.io/v1",
        "kind": "Policy" if namespace else "ClusterPolicy",
        "metadata": {"name": name} | ({"namespace": namespace} if namespace else {}),
        "spec": {"rules": list(rules), **spec},
    }


def constraints(resource, *operations, **selectors):
    covered = {"apiGroups": [""], "apiVersions": ["v1"], "resources": [resource]}
    return {
        "resourceRules": [covered | {"operations": list(operations or ["CREATE", "UPDATE"])}],
        **selectors,
    }


def cel(kind, match, name="policy", namespace="", **spec):
    return {
        "apiVersion": "policies.kyverno.io/v1",
        "kind": f"Namespaced{kind}" if namespace else kind,
        "metadata": {"name": name} | ({"namespace": namespace} if namespace else {}),
        "spec": {"matchConstraints": match, **spec},
    }


def generating(expression, match=None, **fields):
    match = match or constraints("namespaces")
    return cel("GeneratingPolicy", match, generate=[{"expression": expression}], **fields)


def labelling(match, **fields):
    patch = {"expression": "Object{metadata: Object.metadata{labels: {'seen': object.metadata.name}}}"}
    mutations = [{"patchType": "ApplyConfiguration", "applyConfiguration": patch}]
    existing = {"mutateExisting": {"enabled": True}}
    return cel("MutatingPolicy", match, mutations=mutations, evaluation=existing, **fields)


def manifest(kind, name, namespace="", labels=None, **fields):
    metadata = {"name": name, "namespace": namespace, "labels": labels}
    return {"apiVersion": "v1", "kind": kind, "metadata": {k: v for k, v in metadata.items() if v}, **fields}
