"""For any field of Kyverno's CRDs, valid documents that differ in nothing else."""

import json
from functools import cache

from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat
from cryptography.x509 import load_pem_x509_certificate

from tests.support.shared import ROOT


@cache
def _trust_root():
    return json.loads(next((ROOT / "admission" / "images").rglob("*.json")).read_text())


def _pem(raw):
    return f"-----BEGIN CERTIFICATE-----\n{raw['rawBytes']}\n-----END CERTIFICATE-----\n"


CERTIFICATES = [_pem(one) for one in _trust_root()["certificateAuthorities"][1]["certChain"]["certificates"]]
KEYS = [
    load_pem_x509_certificate(text.encode()).public_key().public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo).decode()
    for text in CERTIFICATES
]  # fmt: skip
ROOTS = [json.dumps(_trust_root()), json.dumps(_trust_root() | {"ctlogs": []})]

PODS = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}
SCOPE = {"resourceRules": [PODS]}
FILTER = {"resources": {"kinds": ["Pod"]}}
CONDITION = {"key": "{{request.name}}", "operator": "Equals", "value": "{{request.namespace}}"}
NAMED = {"name": "a", "expression": "true"}
PATCH = {"metadata": {"labels": {"a": "b"}}}
OBJECT = {"apiVersion": "v1", "kind": "ConfigMap", "name": "a", "namespace": "b", "data": {"data": {}}}
LOOP = {"list": "request.object.spec.containers"}
KEYED = {"keys": {"publicKeys": KEYS[0]}}
MUTATION = {"patchType": "ApplyConfiguration", "applyConfiguration": {"expression": "Object{}"}}
OBJECTS = "resource.list('v1', 'pods', '')", "resource.list('v1', 'secrets', '')"

# In these tables a key is the end of a path, which begins with the kind. The longest that fits counts.
LEAST = {  # the least that is valid of each map
    "Policy": {"rules": [{"name": "a", "match": {"any": [FILTER]}, "validate": {"pattern": PATCH}}]},
    "PolicyException": {"exceptions": [{"policyName": "a", "ruleNames": ["a"]}], "match": {"any": [FILTER]}},
    "CelException": {"policyRefs": [{"name": "a", "kind": "ValidatingPolicy"}]},
    "GlobalContextEntry": {"kubernetesResource": {"version": "v1", "resource": "pods"}},
    "CleanupPolicy": {"schedule": "@daily", "match": {"any": [FILTER]}},
    "DeletingPolicy": {"schedule": "@daily", "matchConstraints": SCOPE},
    "ValidatingPolicy": {"matchConstraints": SCOPE, "validations": [{"expression": "true"}]},
    "MutatingPolicy": {"matchConstraints": SCOPE, "mutations": [MUTATION]},
    "GeneratingPolicy": {"matchConstraints": SCOPE, "generate": [{"expression": "true"}]},
    "ImageValidatingPolicy": {"matchConstraints": SCOPE, "validations": [{"expression": "true"}]},
    "rules": {"name": "a", "match": {"any": [FILTER]}, "validate": {"pattern": PATCH}},
    "match": FILTER,
    "exclude": {"resources": {"kinds": ["Pod"], "namespaces": ["c"]}},
    "CleanupPolicy.match": {"any": [FILTER]},
    "CleanupPolicy.exclude": {"any": [FILTER]},
    "PolicyException.match": {"any": [FILTER]},
    "match.any|match.all|exclude.any|exclude.all": FILTER,
    "resources": {"kinds": ["Pod"]},
    "subjects": {"kind": "ServiceAccount", "name": "a", "namespace": "b"},
    "matchExpressions": {"key": "a", "operator": "In", "values": ["b"]},
    "any|all": CONDITION,
    "context": {"name": "a", "variable": {"value": "b"}},
    "apiCall": {"urlPath": "/api/v1/pods", "method": "POST"},
    "apiCall.data|headers": {"key": "a", "value": "b"},
    "service": {"url": "https://a.example"},
    "configMap|globalReference|PullSecrets": {"name": "a"},
    "imageRegistry": {"reference": "a.example/b"},
    "variable": {"value": {"a": "b"}},
    "kubernetesResource": {"version": "v1", "resource": "pods"},
    "projections": {"name": "a", "jmesPath": "a"},
    "exceptions": {"policyName": "a", "ruleNames": ["a"]},
    "policyRefs": {"name": "a", "kind": "ValidatingPolicy"},
    "celPreconditions|matchConditions|targetMatchConditions|variables|DeletingPolicy.conditions": NAMED,
    "ImageValidatingPolicy.images": {"name": "a", "expression": "['a']"},
    "failureActionOverrides|validationFailureActionOverrides": {"action": "Enforce", "namespaces": ["a"]},
    "imageExtractors.Pod": {"path": "/spec/containers/*", "value": "image"},
    "validate": {"pattern": PATCH},
    "validate.foreach": LOOP | {"pattern": PATCH},
    "cel": {"expressions": [{"expression": "true"}]},
    "expressions|validations": {"expression": "false"},
    "auditAnnotations": {"key": "a", "valueExpression": "'a'"},
    "paramKind": {"apiVersion": "v1", "kind": "ConfigMap"},
    "paramRef": {"name": "a"},
    "validate.podSecurity": {"level": "restricted"},
    "podSecurity.exclude|PolicyException.podSecurity": {"controlName": "Capabilities", "images": ["a"], "restrictedField": "spec.containers[*].securityContext.capabilities.add", "values": ["c"]},
    "mutate": {"patchStrategicMerge": PATCH},
    "mutate.foreach": LOOP | {"patchStrategicMerge": PATCH},
    "targets": {"apiVersion": "v1", "kind": "Pod"},
    "rules.generate": OBJECT,
    "generate.foreach": LOOP | OBJECT,
    "clone": {"name": "a", "namespace": "b"},
    "cloneList": {"kinds": ["v1/Secret"], "namespace": "b"},
    "verifyImages": {"imageReferences": ["*"], "attestors": [{"entries": [KEYED]}]},
    "verifyImages.validate": {"deny": {"conditions": [CONDITION]}},
    "attestors": {"entries": [KEYED, KEYED]},
    "attestations": {"type": "a", "attestors": [{"entries": [KEYED]}]},
    "entries": KEYED,
    "keys": KEYED["keys"],
    "secret": {"name": "a", "namespace": "b"},
    "certificates": {"cert": CERTIFICATES[0]},
    "keyless|identities": {"issuer": "a", "subject": "b"},
    "matchConstraints|targetMatchConstraints": SCOPE,
    "resourceRules|excludeResourceRules": PODS,
    "mutations": MUTATION,
    "GeneratingPolicy.generate": {"expression": "true"},
    "template": {"value": "{apiVersion: v1, kind: Secret, metadata: {name: (( object.kind )), namespace: a}}"},
    "matchImageReferences": {"glob": "*"},
    "ImageValidatingPolicy.attestors": {"name": "a", "cosign": {"key": {"data": KEYS[0]}}},
    "ImageValidatingPolicy.attestations": {"name": "a", "intoto": {"type": "a"}},
    "cosign": {"key": {"data": KEYS[0]}},
    "cosign.key": {"data": KEYS[0]},
    "cosign.keyless": {"identities": [{"issuer": "a", "subject": "b"}]},
}  # fmt: skip

BESIDE = {  # what a field needs in its own map before it can act
    "targetMatchConstraints": {"evaluation": {"mutateExisting": {"enabled": True}}},
    "targetMatchConditions": {"evaluation": {"mutateExisting": {"enabled": True}}, "targetMatchConstraints": SCOPE},
    "MutatingPolicy.evaluation.skipBackgroundRequests": {"mutateExisting": {"enabled": True}},
    "imageExtractors": {"preconditions": [CONDITION | {"key": "{{images}}"}]},
    "jsonPatch": {"patchType": "JSONPatch"},
    "celPreconditions": {"validate": {"cel": {"expressions": [{"expression": "true"}]}}},
    "paramKind": {"paramRef": {"name": "a"}},
    "paramRef": {"paramKind": {"apiVersion": "v1", "kind": "ConfigMap"}},
    "Policy.generateExisting|Policy.generateExistingOnPolicyUpdate|Policy.useServerSideApply": {"rules": [{"name": "a", "match": FILTER, "generate": OBJECT}]},
    "Policy.mutateExistingOnPolicyUpdate": {"rules": [{"name": "a", "match": FILTER, "mutate": {"patchStrategicMerge": PATCH, "targets": [LEAST["targets"]]}}]},
    "rules.skipBackgroundRequests": {"generate": OBJECT},
    "mutate.mutateExistingOnPolicyUpdate": {"targets": [LEAST["targets"]]},
    "allowExistingViolations": {"failureAction": "Enforce"},
    "verifyImages.additionalExtensions": {"issuer": "a"},
    "verifyImages.validate": {"attestations": [{"name": "a", "type": "a", "attestors": [{"entries": [KEYED]}]}]},
}  # fmt: skip

_OBJECT_FIELDS = "apiVersion kind name namespace data clone cloneList"
ALTERNATIVES = (  # within a map, a field of one part drives out those of the other parts
    "validate|mutate|generate|verifyImages",
    "any|all|resources subjects roles clusterRoles",
    "variable|configMap|apiCall|globalReference|imageRegistry|kubernetesResource",
    "urlPath|service",
    "name|selector",
    "pattern|anyPattern|deny|foreach|podSecurity|cel|assert|manifests",
    "patchStrategicMerge|patchesJson6902|foreach",
    f"foreach|{_OBJECT_FIELDS}",
    "data|clone|cloneList",
    "keys|certificates|keyless|attestor|key|certificate",
    "publicKeys|kms|secret|data|expression|glob|template",
    "issuer|issuerRegExp",
    "subject|subjectRegExp|subjectExpression",
    "type|predicateType",
    "applyConfiguration|jsonPatch",
)

VALUES = {  # where "a" and "b", or what the schema says, will not do
    "schedule": ("@daily", "@hourly"),
    "kinds|targets.kind|generate.kind|foreach.kind": ("Secret", "Service"),
    "cloneList.kinds": ("v1/Secret", "v1/Service"),
    "subjects.kind": ("User", "Group"),
    "matchExpressions.operator": ("In", "NotIn"),
    "apiVersion": ("v1", "a.example/v1"),
    "urlPath": ("/api/v1/pods", "/api/v1/secrets"),
    "url|mirror": ("https://a.example", "https://b.example"),
    "refreshInterval": ("1m", "2m"),
    "expiresAt": ("2030-01-01T00:00:00Z", "2031-01-01T00:00:00Z"),
    "evaluationMode|evaluation.mode": ("Kubernetes", "JSON"),
    "properties": ({"reason": "a"}, {"reason": "b"}),
    "expression": ("true", "false"),
    "valueExpression|messageExpression|subjectExpression|key.expression|cert.expression|certChain.expression|trustedRoot.expression": ("'a'", "'b'"),
    "ImageValidatingPolicy.images.expression": ("['a']", "['b']"),
    "applyConfiguration.expression": ("Object{}", "Object{spec: Object.spec{}}"),
    "jsonPatch.expression": ("[]", "[JSONPatch{op: 'remove', path: '/a'}]"),
    "targetMatchConstraints.expression": OBJECTS,
    "reason": ("Forbidden", "Invalid"),
    "parameterNotFoundAction": ("Allow", "Deny"),
    "operations": ("CREATE", "UPDATE"),
    "resourceRules.resources": ("pods", "secrets"),
    "scope": ("Namespaced", "Cluster"),
    "matchPolicy": ("Exact", "Equivalent"),
    "reinvocationPolicy": ("Never", "IfNeeded"),
    "controllers": ("jobs", "deployments"),
    "patchType": ("ApplyConfiguration", "JSONPatch"),
    "pattern|patchStrategicMerge|generate.data|foreach.data": ({"a": "b"}, {"a": "c"}),
    "anyPattern": ([{"a": "b"}], [{"a": "c"}]),
    "assert": ({"object": {"a": "b"}}, {"object": {"a": "c"}}),
    "patchesJson6902": ("[{op: remove, path: /a}]", "[{op: remove, path: /b}]"),
    "preconditions|deny.conditions": ([CONDITION], [CONDITION | {"value": "b"}]),
    "validate.foreach.foreach": ([LOOP | {"pattern": {"a": "b"}}], [LOOP | {"pattern": {"a": "c"}}]),
    "mutate.foreach.foreach": ([LOOP | {"patchStrategicMerge": {"a": "b"}}], [LOOP | {"patchStrategicMerge": {"a": "c"}}]),
    "list": ("request.object.a", "request.object.b"),
    "restrictedField": ("spec.containers[*].securityContext.capabilities.add", "spec.containers[*].securityContext.capabilities.drop"),
    "template.value": tuple(f"{{apiVersion: v1, kind: Namespace, metadata: {{name: {name}}}}}" for name in "ab"),
    "publicKeys|pubkey|verifyImages.key|key.data|rekorPubKey|ctLogPubKey": KEYS,
    "kms": ("k8s://a/a", "k8s://a/b"),
    "cert|certChain|roots|tsaCertChain|cert.value|certChain.value": CERTIFICATES,
    "caBundle": CERTIFICATES,
    "trustedRoot.value": ROOTS,
    "signatureAlgorithm|hashAlgorithm": ("sha384", "sha512"),
    "repository": ("a.example/a", "a.example/b"),
    "attestor": [{"entries": [{"keys": {"publicKeys": key}}]} for key in KEYS],
}  # fmt: skip
_BY_TYPE = {"boolean": (False, True), "integer": (1, 2), "object": ({"a": "a"}, {"a": "b"})}


def listed(table, path, default=None):
    """The value of the longest key that the path ends in."""
    text = "." + ".".join(path)
    fitting = [(len(end), key) for key in table for end in key.split("|") if text.endswith(f".{end}")]
    return table[max(fitting)[1]] if fitting else default


def variants(schema, path):
    """For each field below the schema: its path, and for each of its values a whole value of the schema."""
    if "items" in schema:
        for place, values in variants(schema["items"], path):
            yield place, [[value] for value in values]
    elif inner := schema.get("properties") or _keyed_by_kind(schema):
        for name, below in inner.items():
            rest = _without_rivals(listed(LEAST, path, {}), name, listed(BESIDE, (*path, name), {}))
            for place, values in variants(below, (*path, name)):
                yield place, [rest | {name: one} for one in values]
    else:
        yield path, schema.get("enum") or listed(VALUES, path) or _BY_TYPE.get(schema.get("type"), "ab")


def _keyed_by_kind(schema):
    values = schema.get("additionalProperties")
    return {"Pod": values} if type(values) is dict and "items" in values else None


def _without_rivals(least, name, beside):
    rivals = set()
    for parts in ([part.split() for part in group.split("|")] for group in ALTERNATIVES):
        for added in (name, *beside):
            if any(added in part for part in parts):
                rivals.update(rival for part in parts if added not in part for rival in part)
    return {key: value for key, value in least.items() if key not in rivals} | beside
