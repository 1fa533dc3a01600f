"""Policies, and the requests that an apiserver sends for writes through subresources."""

from admission.values import with_value
from tests.support.engine import pod


def policy(kind, check, name="rule", match=None, namespace="", **validate):
    """`check` is a pattern. It has no twins for controllers, so that a result is one rule's."""
    rule = {
        "name": name,
        "match": {"any": [{"resources": {"kinds": [kind], **(match or {})}}]},
        "validate": {"failureAction": "Enforce", "message": name, "pattern": check, **validate},
    }
    metadata = {"name": name, "annotations": {"pod-policies.kyverno.io/autogen-controllers": "none"}}
    return {
        "apiVersion": "kyverno.io/v1",
        "kind": "Policy" if namespace else "ClusterPolicy",
        "metadata": metadata | ({"namespace": namespace} if namespace else {}),
        "spec": {"rules": [rule]},
    }


def small_memory(**options):
    check = {"spec": {"containers": [{"resources": {"limits": {"memory": "<=1Gi"}}}]}}
    return policy("Pod", check, "small-memory", **options)


def few_replicas(kind="Deployment", field="replicas", **options):
    return policy(kind, {"spec": {field: "<=3"}}, f"few-{kind.lower()}-replicas", **options)


def team_label(kind="Pod", **options):
    name = f"team-of-{kind.lower().replace('*', 'all')}"
    return policy(kind, {"metadata": {"labels": {"team": "?*"}}}, name, **options)


def no_debug(kind="Pod", **options):
    check = {"metadata": {"=(annotations)": {"=(example.com/*)": "!debug"}}}
    return policy(kind, check, "no-debug", **options)


def reading_everything(kind, **options):
    """It refuses every object."""
    condition = {"key": "{{ to_string(request.object) }}", "operator": "NotEquals", "value": ""}
    document = policy(kind, None, deny={"conditions": [condition]}, allowExistingViolations=False, **options)
    del document["spec"]["rules"][0]["validate"]["pattern"]
    return document


def sized_pod(memory="512Mi", **metadata):
    resources = {"limits": {"memory": memory}, "requests": {"memory": "64Mi"}}
    containers = [{"name": "app", "image": "nginx:1.27", "resources": resources}]
    return pod(spec={"containers": containers}, **({"labels": {"team": "a"}} | metadata))


def deployment(replicas=2, name="web", **metadata):
    labels = {"app": name}
    template = {"metadata": {"labels": labels}, "spec": {"containers": [{"name": "app", "image": "nginx"}]}}
    return {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": name, "namespace": "shop", **metadata},
        "spec": {"replicas": replicas, "selector": {"matchLabels": labels}, "template": template},
    }


def flock_definition(kind="Goose", plural="geese", scales=True):
    """Its plural cannot be guessed, and its replicas are not where they usually are."""
    scale = {"specReplicasPath": ".spec.size", "statusReplicasPath": ".status.size"}
    version = {
        "name": "v1",
        "served": True,
        "storage": True,
        "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}},
        "subresources": {"status": {}} | ({"scale": scale} if scales else {}),
    }
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.example.com"},
        "spec": {
            "group": "example.com",
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural},
            "versions": [version],
        },
    }


def goose(size=2, **metadata):
    metadata = {"name": "web", "namespace": "shop", **metadata}
    return {"apiVersion": "example.com/v1", "kind": "Goose", "metadata": metadata, "spec": {"size": size}}


def through(subresource, old, new, user="dev"):
    """The arguments of `validate`, for a subresource whose review holds the object."""
    request = {"operation": "UPDATE", "old": old, "subResource": subresource}
    return {"manifest": new, "userInfo": {"username": user}, **request}


def scaling(before, after, group="apps", resource="deployments", user="dev"):
    def scale(replicas):
        metadata = {"name": "web", "namespace": "shop"}
        spec = {"replicas": replicas} if replicas else {}
        return {"apiVersion": "autoscaling/v1", "kind": "Scale", "metadata": metadata, "spec": spec}

    place = {"group": group, "version": "v1", "resource": resource}
    return through("scale", scale(before), scale(after), user) | {"resource": place}


def binding(user="dev", **metadata):
    metadata = {"name": "web", "namespace": "shop", **metadata}
    body = {"apiVersion": "v1", "kind": "Binding", "metadata": metadata, "target": {"name": "node"}}
    place = {"group": "", "version": "v1", "resource": "pods"}
    return {"manifest": body, "subResource": "binding", "resource": place, "userInfo": {"username": user}}


def changing(obj, path, value, subresource="status", user="dev"):
    return through(subresource, obj, with_value(obj, path, value), user)
