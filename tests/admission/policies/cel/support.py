"""Small CEL policies, as documents."""

NATIVE = "admissionregistration.k8s.io"


def rules(resource="pods", group="", operations=("CREATE", "UPDATE"), **more):
    rule = {"apiGroups": [group], "apiVersions": ["v1"], "resources": [resource]}
    return {"resourceRules": [rule | {"operations": list(operations)}], **more}


def document(api_version, kind, name, spec, namespace=None, **metadata):
    metadata |= {"name": name} | ({"namespace": namespace} if namespace else {})
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec}


def named(**expressions):
    return [{"name": name, "expression": expression} for name, expression in expressions.items()]


def _validations(checks):
    return [{"expression": check} if isinstance(check, str) else check for check in checks]


def _mutations(expressions):
    return [
        {"patchType": "JSONPatch", "jsonPatch": {"expression": expression}}
        if "JSONPatch{" in expression
        else {"patchType": "ApplyConfiguration", "applyConfiguration": {"expression": expression}}
        for expression in expressions
    ]


def native_validator(*checks, name="check", **spec):
    spec = {"matchConstraints": rules(), "validations": _validations(checks)} | spec
    return document(f"{NATIVE}/v1", "ValidatingAdmissionPolicy", name, spec)


def native_mutator(*expressions, name="change", **spec):
    spec = {"matchConstraints": rules(), "mutations": _mutations(expressions)} | spec
    return document(
        f"{NATIVE}/v1beta1", "MutatingAdmissionPolicy", name, {"reinvocationPolicy": "Never"} | spec
    )


def binding(policy, name="all", **spec):
    actions = {"validationActions": ["Deny"]} if policy["kind"].startswith("Validating") else {}
    spec = {"policyName": policy["metadata"]["name"]} | actions | spec
    return document(policy["apiVersion"], f"{policy['kind']}Binding", name, spec)


def bound(policy, **spec):
    return policy, binding(policy, **spec)


def _kyverno(kind, name, namespace, spec):
    kind = f"Namespaced{kind}" if namespace else kind
    return document("policies.kyverno.io/v1", kind, name, {"matchConstraints": rules()} | spec, namespace)


def validator(*checks, name="check", namespace=None, **spec):
    return _kyverno("ValidatingPolicy", name, namespace, {"validations": _validations(checks)} | spec)


def mutator(*expressions, name="change", namespace=None, **spec):
    return _kyverno("MutatingPolicy", name, namespace, {"mutations": _mutations(expressions)} | spec)


def classic(cel, preconditions=(), namespace=None, **validate):
    rule = {
        "name": "cel",
        "match": {"any": [{"resources": {"kinds": ["Pod"]}}]},
        "celPreconditions": list(preconditions),
        "validate": {"failureAction": "Enforce", "cel": cel, **validate},
    }
    return document(
        "kyverno.io/v1", "Policy" if namespace else "ClusterPolicy", "check", {"rules": [rule]}, namespace
    )


def controller(kind, pod):
    template = {"metadata": {"labels": {"on": "template"}}, "spec": pod["spec"]}
    spec = {"jobTemplate": {"spec": {"template": template}}} if kind == "CronJob" else {"template": template}
    return {
        "apiVersion": "batch/v1" if kind.endswith("Job") else "apps/v1",
        "kind": kind,
        "metadata": {"name": "owner", "namespace": "shop", "labels": {"on": "controller"}},
        "spec": spec,
    }


def found(decision):
    """Each result's status, with its message where it has one."""
    return [f"{r.status}: {r.outcome.message}".removesuffix(": ") for r in decision.results]
