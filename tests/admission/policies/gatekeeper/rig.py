"""Small documents of Gatekeeper's kinds, and requests as the apiserver sends them."""

import pytest

from admission.base.errors import Invalid
from admission.cluster.no_cluster import NoCluster
from admission.cluster.queries import ListObjects
from admission.engine.decide import decide
from admission.kube.manifest_review import manifest_review
from admission.kube.review import Origin, Phase
from tests.support.engine import Answers, release_of

TARGET = "admission.k8s.gatekeeper.sh"
PODS = {"kinds": [{"apiGroups": [""], "kinds": ["Pod"]}]}
TO_PODS = [{"groups": [""], "versions": ["v1"], "kinds": ["Pod"]}]
ALWAYS = 'violation[{"msg": "no"}] { true }'
UNIQUE_HOST = """
violation[{"msg": msg}] {
  host := input.review.object.spec.rules[_].host
  other := data.inventory.namespace[ns][_]["Ingress"][name]
  other.spec.rules[_].host == host
  [ns, name] != [input.review.namespace, input.review.name]
  msg := sprintf("%v/%v has the host %v", [ns, name, host])
}
"""


def document(group, kind, name, spec, version="v1alpha1"):
    api_version = f"{group}.gatekeeper.sh/{version}"
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, "spec": spec}


def template(rules=ALWAYS, kind="Check", schema=None, version="v1", cel=None, **target):
    code = {"code": [{"engine": "K8sNativeValidation", "source": cel}]} if cel else {}
    crd = {"names": {"kind": kind}} | ({"validation": {"openAPIV3Schema": schema}} if schema else {})
    target = {"target": TARGET, "rego": f"package check\n{rules}", **code, **target}
    spec = {"crd": {"spec": crd}, "targets": [target]}
    return document("templates", "ConstraintTemplate", kind.lower(), spec, version)


def constraint(name="check", kind="Check", **spec):
    return document("constraints", kind, name, spec, "v1beta1")


def mutator(kind, name, location, parameters, **spec):
    applied = {} if kind == "AssignMetadata" else {"applyTo": TO_PODS}
    return document(
        "mutations", kind, name, {**applied, "location": location, "parameters": parameters, **spec}
    )


def assign(location, value, name="set", tests=(), kind="Assign", **spec):
    parameters = {"assign": {"value": value}}
    if tests:
        parameters["pathTests"] = [{"subPath": path, "condition": condition} for path, condition in tests]
    return mutator(kind, name, location, parameters, **spec)


def config(*match, sync=()):
    spec = {"match": list(match), "sync": {"syncOnly": [gvk(*one) for one in sync]}}
    return document("config", "Config", "config", spec)


def sync_set(*kinds):
    return document("syncset", "SyncSet", "kinds", {"gvks": [gvk(*one) for one in kinds]})


def gvk(api_version, kind):
    group, _, version = api_version.rpartition("/")
    return {"group": group, "version": version, "kind": kind}


def expansion(name="pods", parent=("apps", "Deployment"), made=("v1", "Pod"), source="spec.template", **spec):
    parents = [{"groups": [parent[0]], "versions": ["v1"], "kinds": [parent[1]]}]
    spec |= {"applyTo": parents, "templateSource": source, "generatedGVK": gvk(*made)}
    return document("expansion", "ExpansionTemplate", name, spec)


def manifest(api_version, kind, name="web", namespace="shop", **fields):
    metadata = {"name": name} | ({"namespace": namespace} if namespace else {}) | fields.pop("metadata", {})
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **fields}


def ingress(name, host, namespace="shop"):
    return manifest("networking.k8s.io/v1", "Ingress", name, namespace, spec={"rules": [{"host": host}]})


class Lists(Answers):
    """A cluster with these objects, by resource."""

    def __init__(self, **lists):
        super().__init__()
        self.lists = lists

    def answer(self, query, deadline):
        if isinstance(query, ListObjects) and query.resource in self.lists:
            self.asked.append(query)
            return self.lists[query.resource]
        return super().answer(query, deadline)


def send(release, obj, cluster=None, phase=Phase.VALIDATE, origin=Origin.APISERVER, **request):
    request = {"userInfo": {"username": "dev"}} | request
    return decide(release, manifest_review(obj, phase, origin=origin, **request), cluster or NoCluster())


def messages(decision):
    return [str(violation) for result in decision.results for violation in result.outcome.violations]


def mistake(*documents):
    with pytest.raises(Invalid) as caught:
        release_of(*documents)
    return str(caught.value)
