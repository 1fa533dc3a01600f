"""The CRDs of wgpolicyk8s.io/v1alpha2, with the types, enums and required fields of the published ones.

The selectors, which Gatehouse never writes, are left out; strict validation would refuse them.
"""

from devtools.process import wait_until

GROUP = "wgpolicyk8s.io"
VERDICTS = ["pass", "fail", "warn", "error", "skip"]
TEXT, WHOLE = {"type": "string"}, {"type": "integer"}


def _map(fields, *required):
    return {"type": "object", "properties": fields, "required": list(required)}


_REFERENCE = _map(
    dict.fromkeys(("apiVersion", "fieldPath", "kind", "name", "namespace", "resourceVersion", "uid"), TEXT)
)
_TIME = _map(
    {"seconds": WHOLE | {"format": "int64"}, "nanos": WHOLE | {"format": "int32"}}, "seconds", "nanos"
)
_RESULT = {
    **dict.fromkeys(("category", "message", "policy", "rule", "source"), TEXT),
    "properties": {"type": "object", "additionalProperties": TEXT},
    "resources": {"type": "array", "items": _REFERENCE},
    "result": TEXT | {"enum": VERDICTS},
    "scored": {"type": "boolean"},
    "severity": TEXT | {"enum": ["critical", "high", "medium", "low", "info"]},
    "timestamp": _TIME,
}
_REPORT = {
    "results": {"type": "array", "items": _map(_RESULT, "policy")},
    "scope": _REFERENCE,
    "summary": _map(dict.fromkeys(VERDICTS, WHOLE)),
}


def install_report_crds(plane):
    version = {
        "name": "v1alpha2",
        "served": True,
        "storage": True,
        "schema": {"openAPIV3Schema": _map(_REPORT)},
    }
    for kind, scope in (("PolicyReport", "Namespaced"), ("ClusterPolicyReport", "Cluster")):
        plural = f"{kind.lower()}s"
        spec = {
            "group": GROUP,
            "scope": scope,
            "names": {"kind": kind, "plural": plural},
            "versions": [version],
        }
        body = {"metadata": {"name": f"{plural}.{GROUP}"}, "spec": spec}
        reply = plane.request("POST", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", body)
        assert reply.status == 201, reply.body
    wait_until(lambda: plane.kubectl("get", "policyreports,clusterpolicyreports").returncode == 0, "the CRDs")
