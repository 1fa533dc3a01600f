"""Policies and pods for the command line's tests."""

from tests.support.engine import pod

GOOD, BAD = pod("good", labels={"team": "shop"}), pod("bad", labels={"app": "web"})


def policy(name="p", match=None, annotations=None, **rule):
    """A ClusterPolicy for Pods, with the one rule `r`."""
    match = {"any": [match or {"resources": {"kinds": ["Pod"]}}]}
    return {
        "apiVersion": "kyverno.io/v1",
        "kind": "ClusterPolicy",
        "metadata": {"name": name, "annotations": annotations or {}},
        "spec": {"background": False, "rules": [{"name": "r", "match": match, **rule}]},
    }


def labelling(name="p", **labels):
    return policy(name, mutate={"patchStrategicMerge": {"metadata": {"labels": labels}}})


def denying(key, value, **options):
    conditions = {"all": [{"key": key, "operator": "Equals", "value": value}]}
    return policy(validate={"message": "denied", "deny": {"conditions": conditions}}, **options)


TIER_LOOKUP = denying(
    "{{ limits.data.tier }}",
    "closed",
    context=[{"name": "limits", "configMap": {"name": "limits", "namespace": "shop"}}],
)
CLOSED_TIER = {
    "apiVersion": "v1",
    "kind": "ConfigMap",
    "metadata": {"name": "limits", "namespace": "shop"},
    "data": {"tier": "closed"},
}
